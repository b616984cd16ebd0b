"""Time every feature through Python, the command line and HTTP, on archives of growing size.

Encoding so many images would take hours. So an archive is grown from the brain tumours: each
image has a real one's patches, thumbnail and outline, and a blend of its vectors with another's.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import count, groupby
from pathlib import Path
from statistics import median
from typing import Any

import faiss
import numpy as np

from benchmarks.processes import LIKECASE, run
from benchmarks.public_data import indexed, parser
from benchmarks.server import Client, running
from likecase import Archive, Federation, Query
from likecase.arrays import unit
from likecase.features.extract import REVISION
from likecase.features.shape.signature import describe_shape
from likecase.places import Places
from likecase.records import Encoding, Extract, Header, RegionRecord
from likecase.regions.lesions import link_lesions
from likecase.store.filing import FramePlace, NewImage

SLICES = 10
BOX = (90, 70, 140, 120)
SPOT = (118, 118, 126, 126)
CORNERS = "90,70,140,120"
REAL = "brain.likecase"
AUDITED = 10_000
"""`audit_cost` has larger ones."""


@dataclass(frozen=True)
class Feature:
    name: str
    python: Callable[[Archive, int], object]
    """Takes an image id, which is another on each call."""
    command: str | None
    route: str | None
    body: dict[str, Any] | None = None
    slow: bool = False
    most: float = math.inf
    """The largest archive to try it on."""
    federated: bool = False
    """Whether the brain tumours' archive is searched too."""


def search(name: str, command: str = "", body: dict[str, Any] | None = None, **options) -> Feature:
    asked = {key: options.pop(key) for key in ("box", "like") if key in options}
    return Feature(
        name,
        lambda archive, image: archive.search(Query(image, **asked), **options),
        f"search {{image}} {command}",
        "search",
        {"image": 0} | asked | options | (body or {}),
    )


@cache
def federation(archive: Archive) -> Federation:
    return Federation({"own": archive, "real": archive.path.with_name(REAL)}, home="own")


FEATURES = [
    search("image"),
    search("image, filtered", "-w site=3", {"where": ["site=3"]}, where={"site": 3}),
    search("image, other patients", "--other-patients", other_patients=True),
    search("feedback", "--like 7", {"like": [{"image": 7}]}, like=[7]),
    search("region", f"--method region --box {CORNERS}", method="region", box=BOX),
    search("locate", f"--method locate --box {CORNERS}", method="locate", box=BOX),
    search("locate, a spot", "--method locate --box 118,118,126,126", method="locate", box=SPOT),
    search("mean", "--method mean", method="mean"),
    search("shape", f"--method shape --box {CORNERS}", method="shape", box=BOX),
    Feature(
        "series",
        Archive.search_series,
        "search {image} --series",
        "search",
        {"image": 0, "series": True},
    ),
    Feature(
        "learn",
        lambda a, _: a.learn("label"),
        "learn label",
        "metrics",
        {"field": "label"},
        slow=True,
    ),
    search("learned", "--learned label", learned="label"),
    Feature(
        "suggest",
        lambda a, i: a.suggest(i, "label"),
        "search {image} --suggest label",
        "suggest",
        {"image": 0, "field": "label"},
    ),
    Feature(
        "label",
        lambda a, i: a.label(i, {"seen": 1}),
        "label --id {image} --set seen=2",
        "labels",
        {"images": [5], "values": {"seen": 3}},
    ),
    Feature("info", lambda a, _: a.info(), "info", "archive"),
    Feature(
        "page of patients",
        lambda a, _: a.browser.page("patient", where={"site": 3}),
        None,
        "images?per=patient&where=site%3D3",
    ),
    Feature(
        "counts under a filter",
        lambda a, _: a.browser.facets(where={"site": 3}),
        None,
        "facets?where=site%3D3",
    ),
    Feature(
        "exact duplicates",
        lambda a, _: a.duplicates(near=False),
        "duplicates --exact",
        "duplicates?near=false",
        slow=True,
    ),
    Feature(
        "words",
        lambda a, _: a.search(Query(text="glioma")),
        "search --text glioma",
        "search",
        {"text": "glioma"},
    ),
    Feature("case", Archive.case, None, "images/77/case"),
    Feature("1,000 queries", lambda a, _: a.search_many(range(1, 1001)), None, None, slow=True),
    Feature("to_pandas", lambda a, _: a.to_pandas(), None, None, slow=True),
    Feature("audit", lambda a, _: a.audit(), "audit", "audit", slow=True, most=AUDITED),
    Feature("split, after it", lambda a, _: a.split(), None, None, slow=True, most=AUDITED),
    Feature("map", lambda a, _: a.map(), None, "map", slow=True, most=AUDITED),
    Feature(
        "image, in a federation",
        lambda a, i: federation(a).search(i),
        "search {image} --member {real}",
        "search",
        {"image": 0},
        federated=True,
    ),
]


def jittered(places: Places, random: np.random.Generator) -> Places:
    changed = Places(places.spots.copy(), places.areas.copy())
    for records in changed:
        noise = random.integers(-3, 4, records["code"].shape)
        records["code"] = (records["code"] + noise).clip(-127, 127)
    return changed


def grow(archive: Archive, real: Archive, size: int) -> None:
    catalog, random = archive.catalog, np.random.default_rng(0)
    outlines, descriptors = real.regions(), real.catalog.descriptors
    stored = real.catalog.images.fetch(ids := [outline.image for outline in outlines])
    codes, pictures = descriptors.patch_codes(ids), real.catalog.images.thumbnails(ids)
    vectors, places = descriptors.image_vectors.fetch(ids), descriptors.places.fetch(ids)
    region_vectors = descriptors.region_vectors.fetch([outline.id for outline in outlines])
    shapes = [describe_shape(outline.mask) for outline in outlines]
    with catalog.write():
        catalog.descriptors.claim(descriptors.encoder)
        for number in range(size):
            series, frame = divmod(number, SLICES)
            if not frame:
                start, other = random.integers(len(ids) - SLICES, size=2)
            own, blend = stored[start + frame], [start + frame, other + frame]
            fields = {
                "patient": f"P{series // 2}",
                "site": series % 10,
                "label": own.fields["label"],
            }
            if series % 10 == 0:
                fields["report"] = f"IMPRESSION: {stored[start].fields['label']} of {series} mm."
            header = Header(fields, series=str(series), instance=frame)
            mean = own.mean + random.normal()
            kept = Extract(header, own.shape, random.bytes(16), None, mean, pictures[own.id])
            vector = unit([1, 0.5] @ vectors[blend]).astype("<f2")
            encoding = Encoding(vector, codes[own.id], jittered(places[own.id], random).pack())
            [source] = catalog.sources.register([f"/scans/{series}.nii"])
            place = FramePlace(source, "", frame, frame, SLICES)
            [image] = catalog.filing.insert([NewImage.of(place, kept)])
            catalog.descriptors.put_images({image: encoding}, revision=REVISION)
            outline = outlines[start + frame]
            record = RegionRecord(outline.box, outline.crop, "imported")
            shape = shapes[start + frame] * random.normal(1, 0.02, len(shapes[0]))
            vector = unit([1, 0.5] @ region_vectors[blend]).astype("<f2").tobytes()
            region = catalog.regions.insert(image, record, shape)
            catalog.descriptors.put("region", [(region, vector)])
    link_lesions(catalog)
    catalog.maintain()


def milliseconds(call: Callable[[int], object], ids: Iterator[int], times: int) -> float:
    spans = []
    for _ in range(times):
        started = time.perf_counter()
        call(next(ids))
        spans.append(1000 * (time.perf_counter() - started))
    return median(spans)


def measure(archive: Archive, client: Client, feature: Feature) -> list[float | None]:
    ids = (1 + number * 7919 % len(archive) for number in count())

    def command(image: int) -> None:
        words = feature.command.format(image=image, real=archive.path.with_name(REAL)).split()
        run(*LIKECASE, *words, "--archive", archive.path, fine=(0, 1) if "audit" in words else (0,))

    def request(image: int) -> None:
        body = feature.body and feature.body | ({"image": image} if "image" in feature.body else {})
        while "progress" in (reply := client.ask(feature.route, body)) and reply["progress"]:
            time.sleep(0.1)

    few, many = (1, 1) if feature.slow else (3, 9)
    return [
        milliseconds(lambda image: feature.python(archive, image), ids, many),
        feature.command and milliseconds(command, ids, few),
        feature.route and milliseconds(request, ids, many),
    ]


def cells_for(
    archive: Archive, features: list[Feature], *options: str | Path
) -> Iterator[tuple[str, str]]:
    with running("serve", "-a", archive.path, "--port", "0", "--no-browser", *options) as server:
        link = next(word for word in server.stdout.readline().split() if "?token=" in word)
        for feature in features:
            with closing(Client(link)) as client:
                spans = measure(archive, client, feature) if len(archive) <= feature.most else []
            yield feature.name, " / ".join(f"{t:,.{int(t < 10)}f}" if t else "-" for t in spans)


def flat_faiss(archive: Archive) -> float:
    vectors = archive.catalog.image_vectors.fetch(archive.ids())
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return milliseconds(lambda row: index.search(vectors[[row]], 10), count(), 21)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options.add_argument("--only", nargs="+", help="the names of some features")
    given = options.parse_args()
    features = [feature for feature in FEATURES if feature.name in (given.only or [feature.name])]
    rows: dict[str, list[str]] = {feature.name: [] for feature in features} | {"flat FAISS": []}
    for size in given.sizes:
        with Archive(given.work / f"grown-{size}.likecase") as archive:
            if not len(archive):
                with indexed(given.work / REAL, given.data / "brain-tumours/cases.csv") as real:
                    grow(archive, real, size)
            for federated, group in groupby(features, lambda feature: feature.federated):
                members = ("--member", given.work / REAL) * federated
                for name, cell in cells_for(archive, list(group), *members):
                    rows[name].append(cell)
            rows["flat FAISS"].append(f"{flat_faiss(archive):.2f}")
    print("Milliseconds through Python / a cold command / HTTP\n")
    print("| Feature |", " | ".join(f"{size:,} images" for size in given.sizes), "|")
    print("|---" * (1 + len(given.sizes)) + "|")
    for name, cells in rows.items():
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
