// The replies of the REST API, as /openapi.json describes them.

/**
 * @typedef {string | number} Value
 * @typedef {[number, number]} Point
 * @typedef {[number, number, number, number]} Box
 * @typedef {{box?: Box | null, outlines?: Point[][]}} Shape
 *
 * @typedef {object} Region
 * @property {number} id
 * @property {number} image
 * @property {"imported" | "drawn" | "automatic"} origin
 * @property {string | null} label
 * @property {Box} box
 * @property {Point[][]} outlines
 *
 * @typedef {object} View
 * @property {Point} shape Rows and columns.
 * @property {Point | null} spacing
 * @property {{transpose: boolean, flip_rows: boolean, flip_columns: boolean}} turn
 * @property {string[]} letters Top, right, bottom, left.
 *
 * @typedef {object} Component
 * @property {Point} centroid From the upright image's middle, y up, in its longer sides.
 * @property {number} size
 * @property {number[]} signature
 * @property {number} [region]
 * @property {string | null} [label]
 *
 * @typedef {object} Details
 * @property {string} [summary]
 * @property {string} [note]
 * @property {[number, number, number][]} [slices] Query's index, hit's id, hit's index.
 * @property {{query: Component, hit: Component, distance: number}[]} [matched]
 * @property {Component[]} [missing]
 * @property {Component[]} [extra]
 * @property {string} [cf_code]
 *
 * @typedef {object} Case
 * @property {number} id
 * @property {string} path
 * @property {number} frame
 * @property {Record<string, Value>} fields
 * @property {number} distance
 * @property {boolean} exact
 * @property {boolean} missing
 * @property {Box | null} box
 * @property {Region | null} region
 * @property {number | null} size_mm
 * @property {number[][] | null} heat
 * @property {Details} details
 * @property {View | null} view
 *
 * @typedef {Case & {regions: Region[]}} Opened
 * @typedef {{cover: Case, images: number, series: number}} Group
 * @typedef {{groups: Group[], after: number | null, images: number}} Page
 * @typedef {{field: string, distinct: number, counts: [Value, number][]}} Facet
 * @typedef {{id: number, name: string, size: number}} Collection
 * @typedef {{name: string, withheld: string | null, examples: string[]}} ExportField
 * @typedef {{field: string, stale: boolean, summary: string}} Metric
 *
 * @typedef {object} Suggestion
 * @property {Value | null} value
 * @property {number} confidence
 * @property {string} reason
 * @property {[Value, number][]} votes
 * @property {Case[]} evidence
 *
 * @typedef {object} Overview
 * @property {string} name
 * @property {string | null} encoder
 * @property {number} bytes
 * @property {number} images
 * @property {number} series
 * @property {number} patients
 * @property {Record<string, number>} regions
 * @property {Record<string, number>} fields
 * @property {string[]} learned
 * @property {string[]} classes
 * @property {boolean} read_only
 * @property {number} max_k
 * @property {number} max_upload_mib
 *
 * @typedef {object} Indexed
 * @property {string[]} sources
 * @property {boolean} running
 * @property {number} files
 * @property {number} images
 * @property {number | null} fraction
 * @property {number} skipped
 * @property {number} failed
 * @property {string[]} problems
 * @property {string | null} error
 *
 * @typedef {object} Layout
 * @property {"uint8" | "int16" | "uint16" | "float32"} type
 * @property {number} rows
 * @property {number} columns
 * @property {number} channels
 * @property {Point} window
 * @property {boolean} inverted
 * @property {boolean} hounsfield
 * @property {number | null} suv_factor
 *
 * @typedef {object} Screen
 * @property {HTMLElement} element
 * @property {(params: URLSearchParams) => void} show
 * @property {(event: KeyboardEvent) => boolean} [key] Returns whether it used the key.
 */

export {};
