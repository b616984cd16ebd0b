"""The `shape` method: Pilevar's component matching, with the best ranked again by boundary."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats, batches
from likecase.features.shape.signature import Shapes
from likecase.hierarchy import CLASS_FIELD
from likecase.search.methods.shape.components import Assignment
from likecase.search.methods.shape.matching import CHUNK, FeatureRanker, ShapeMatches
from likecase.search.methods.shape.narrowing import narrowed
from likecase.search.ranking import Candidate, Ranking, Search
from likecase.store.images import StoredImage
from likecase.store.vectors import closest

RERANKED = 48
"""How many more images than asked for are ranked again. The paper takes ten, to find one."""
Plain = dict[str, Any]


class ShapeRanker:
    """Shortlists and pairs by the eight features, then ranks by Fourier distance."""

    name = "shape"
    demotes = False

    def __init__(self, search: Search) -> None:
        self._catalog = search.catalog
        self._matches = ShapeMatches(search)
        self._class, selection = narrowed(search, self._matches)
        self._by_features = FeatureRanker(search, self._matches, selection)
        self._known: dict[int, tuple[float, Floats]] = {}

    def rank(self, count: int) -> Ranking:
        images = self._by_features.rank(count + RERANKED).images
        distances = [distance for distance, _ in self._refined(images.tolist())]
        return Ranking(*closest(images, np.array(distances), count))

    def _refined(self, images: list[int]) -> list[tuple[float, Floats]]:
        new = [image for image in images if image not in self._known]
        for chunk in batches(new, CHUNK):
            refined = self._matches.matcher.refine(self._matches.assignments(chunk))
            self._known.update(zip(chunk, refined, strict=True))
        return [self._known[image] for image in images]

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[Plain]:
        matcher, own = self._matches.matcher, self._matches.own_rows
        hierarchy = self._catalog.hierarchy
        asked = self._stored(own) if own else _components(matcher.query.shapes.vectors)
        assignments = self._matches.assignments([image.id for image, _ in found])
        explained: list[Plain] = []
        for (image, _), made in zip(found, assignments, strict=True):
            held = self._stored(self._matches.index.rows_of(image.id))
            code = hierarchy.cf_code(str(image.fields.get(CLASS_FIELD, "")), len(held))
            classes = {"cf_code": code, "narrowed_to": self._class}
            explained.append({"details": self._comparison(image.id, made, asked, held) | classes})
            if matcher.partial and len(made.shares):
                chief = held[made.in_image[made.shares.argmax()]]["region"]
                region = self._catalog.regions.get(chief)
                explained[-1] |= {"region": region, "box": region.box}
        return explained

    def _comparison(
        self, image: int, made: Assignment, asked: list[Plain], held: list[Plain]
    ) -> Plain:
        """Say which components matched, which are missing and which are extra (Figure 8)."""
        [(refined, by_boundary)] = self._refined([image])
        pairs = made.in_query, made.in_image, made.by_features.tolist(), by_boundary.tolist()
        matched = [
            {"query": asked[i], "hit": held[j], "distance": near, "fourier_distance": fourier}
            for i, j, near, fourier in zip(*pairs, strict=True)
        ]
        missing = [each for i, each in enumerate(asked) if i not in made.in_query]
        extra = [each for j, each in enumerate(held) if j not in made.in_image]
        return {
            "matching_distance": made.distance,
            "fourier_distance": refined,
            "matched": matched,
            "missing": missing,
            "extra": extra,
            "summary": f"{len(matched)} matched, {len(missing)} missing, {len(extra)} extra; "
            f"features {made.distance:.4f}, Fourier {refined:.4f}",
        }

    def _stored(self, rows: slice) -> list[Plain]:
        index = self._matches.index
        ids = index.regions[rows].tolist()
        labels = self._catalog.regions.labels(ids)
        described = zip(ids, _components(index.components.shapes.vectors[rows]), strict=True)
        return [{"region": region, "label": labels[region]} | each for region, each in described]


ranker = ShapeRanker


def _components(vectors: Floats) -> list[Plain]:
    shapes = Shapes(vectors.astype(float).round(4))
    named = {
        "centroid": np.c_[shapes.centroid.real, shapes.centroid.imag],
        "size": shapes.size,
        "features": shapes.features,
        "signature": shapes.signature,
    }
    rows = zip(*(values.tolist() for values in named.values()), strict=True)
    return [dict(zip(named, row, strict=True)) for row in rows]
