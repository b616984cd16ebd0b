"""How far the default encoder's int8 graph lies from its fp32 one. `gpu` compares the devices.

python -m benchmarks.precision DATA [--images 25]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import likecase
from benchmarks.public_data import rows_of
from likecase.arrays import Bytes, Floats, unit
from likecase.features.backbones import Tokens
from likecase.features.backbones.dinov2 import Dinov2
from likecase.features.display import show
from likecase.features.image.encoder import DEFAULT, PRESETS, load_encoder


def samples(data: Path, count: int) -> Iterator[tuple[str, list[Bytes]]]:
    def spread(items: list) -> list:
        return items[:: max(len(items) // count, 1)][:count]

    for name in ("brain-tumours", "chest-xrays"):
        paths = [data / name / row["path"] for row in rows_of(data / name)]
        yield name, [show(likecase.read(path)[0]) for path in spread(paths)]
    yield "CT", [show(image) for image in spread(likecase.read(data / "body" / "ct.nii.gz"))]


def vectors(tokens: list[Tokens]) -> Floats:
    projection = load_encoder(DEFAULT).projection
    return unit(np.array([projection.encode(t.grid, t.values).vector for t in tokens], np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=25, help="from each of three sets")
    options = parser.parse_args()
    sets = dict(samples(options.data, options.images))
    preset = PRESETS["default"]
    rounded, exact = (
        Dinov2(taps=preset.taps, patches=preset.patches, quantised=each) for each in (True, False)
    )
    print(f"{'':17}{'worst token error':>18}{'median cosine':>15}{'least cosine':>14}")
    for name, shown in sets.items():
        ours, true = rounded.tokens(shown), exact.tokens(shown)
        pairs = zip(ours, true, strict=True)
        error = max(
            np.linalg.norm(a.values - b.values) / np.linalg.norm(b.values) for a, b in pairs
        )
        cosines = (vectors(ours) * vectors(true)).sum(axis=1)
        print(f"{name:17}{error:18.2%}{np.median(cosines):15.4f}{cosines.min():14.4f}")


if __name__ == "__main__":
    main()
