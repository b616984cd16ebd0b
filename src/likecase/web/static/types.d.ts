// The page's types. Those of the REST API come from its schema, which `make lint-page` generates.

import type { components, paths } from "#schema";

/** Whether a path such as `images/${number}` fits a route such as "images/{image}". */
type Fits<Path, Route> = Route extends `${infer Step}/${infer Steps}`
  ? Path extends `${infer Part}/${infer Parts}`
    ? Fits<Part, Step> extends true
      ? Fits<Parts, Steps>
      : false
    : false
  : Path extends `${string}/${string}`
    ? false
    : Route extends `{${string}}` | Path
      ? true
      : false;

type Operation<Method extends string, Path extends string> = {
  [Route in keyof paths]: Fits<`/api/${Path}`, Route> extends true
    ? NonNullable<paths[Route][Lowercase<Method> & keyof paths[Route]]>
    : never;
}[keyof paths];

type Json<Message> = Message extends { content: { "application/json": infer Value } }
  ? Value
  : never;

/** A reply as it arrives: what has a default is always there, and a hit's details are known. */
type Whole<T> = T extends object
  ? { [Key in keyof T]-?: Key extends "details" ? Details : Whole<T[Key]> }
  : T;

// A path that is only known when the page runs has the type `string`, and is not checked.

export type Known<Method extends string, Path extends string> = string extends Path
  ? Path
  : [Operation<Method, Path>] extends [never]
    ? "a route of the schema"
    : Path;

export type Query<Path extends string> =
  Operation<"GET", Path> extends { parameters: { query?: infer Values } } ? Values : never;

export type Body<Method extends string, Path extends string> = string extends Path
  ? object
  : Operation<Method, Path> extends { requestBody: infer Request }
    ? Json<Request>
    : Record<string, never>;

export type Reply<Method extends string, Path extends string> = string extends Path
  ? any
  : Operation<Method, Path> extends { responses: infer Replies }
    ? Whole<Json<Replies[keyof Replies & (200 | 201 | 202)]>>
    : never;

/** Sends one request of a change. */
export type Send = <Method extends string, Path extends string>(
  method: Method,
  path: Known<Method, Path>,
  body?: Body<Method, Path>,
) => Promise<Reply<Method, Path>>;

export type Hit = Reply<"POST", "preview">;
export type Opened = Reply<"GET", "images/1">;
export type Region = Reply<"GET", "regions/1">;
export type StoredRegion = Opened["regions"][number];
export type Shape = Body<"PUT", "regions/1/shape">;
export type View = NonNullable<Hit["view"]>;
export type Value = Hit["fields"][string];
export type Box = Region["box"];
export type Point = View["shape"];
export type Overview = Reply<"GET", "archive">;
export type Registry = Reply<"GET", "methods">;
export type Option = Registry["options"][number];
export type Page = Reply<"GET", "images">;
export type Group = Page["groups"][number];
export type Facet = Reply<"GET", "facets">[number];
export type Collection = Reply<"POST", "collections">;
export type ExportField = Reply<"POST", "search/export/fields">[number];
export type Metric = Reply<"POST", "metrics">;
export type Found = Reply<"POST", "search">;
export type Advice = Reply<"GET", "filters">[number];
export type Suggestion = Reply<"POST", "suggest">;
export type Case = Reply<"GET", "images/1/case">;
export type Finding = Reply<"POST", "findings">[number];
export type TeachingSet = Reply<"POST", "collections/1/publish/review">;
export type TeachingSeries = TeachingSet["cases"][number]["series"][number];
export type Upload = Reply<"POST", "uploads">;
export type ErrorCode = components["schemas"]["Refusal"]["code"];
export type Indexed = Reply<"GET", "indexing">;

// The schema leaves a hit's `details` open, and does not describe the Pixel-Layout header.

export interface Component {
  /** From the upright image's middle, y up, in its longer sides. */
  centroid: Point;
  size: number;
  signature: number[];
  region?: number;
  label?: string | null;
}

export interface Structure {
  name: string;
  volume: number;
  thickness: number;
  greatest_thickness: number;
  axes: number[];
  /** From the middle of the matched structures: right, front and up. */
  place: number[];
  cut: boolean;
  units: { volume: string; length: string };
}

export interface Details {
  summary?: string;
  note?: string;
  /** A line of the report, with what matched in square brackets. */
  snippet?: string;
  assertion?: "affirmed" | "hedged" | "mentioned" | "denied";
  /** Query's index, hit's id, hit's index. */
  slices?: [number, number, number][];
  /** With `structure_distance`, these three hold structures, and otherwise components. */
  matched?: { query: Component & Structure; hit: Component & Structure; distance: number }[];
  missing?: (Component & Structure)[];
  extra?: (Component & Structure)[];
  structure_distance?: number;
  /** Of a followed lesion; null without dates. */
  when?: "earlier" | "later" | "same day" | null;
  cf_code?: string;
}

export interface Layout {
  type: "uint8" | "int16" | "uint16" | "float32";
  rows: number;
  columns: number;
  channels: number;
  window: Point;
  inverted: boolean;
  hounsfield: boolean;
  suv_factor: number | null;
}

export interface Screen {
  element: HTMLElement;
  /**
   * Brings the screen in step with the URL and the archive, and is called whenever either may have
   * changed. `arrived` says that the user has just come here, or clicked a link to here again.
   */
  show: (params: URLSearchParams, arrived: boolean) => void;
  /** Returns whether it used the key. */
  key?: (event: KeyboardEvent) => boolean;
}
