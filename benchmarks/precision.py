"""How far the default encoder's int8 and half-precision graphs lie from its fp32 one, on a CPU.

python -m benchmarks.precision DATA [--images 25]
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import likecase
from likecase.arrays import Bytes, Floats, unit
from likecase.features.backbones import Tokens, runtime
from likecase.features.backbones.dinov2 import Dinov2
from likecase.features.backbones.gpu import TRIAL, relative_error
from likecase.features.display import show
from likecase.features.image.encoder import DEFAULT, PRESETS, load_encoder


def samples(data: Path, count: int) -> Iterator[tuple[str, list[Bytes]]]:
    def spread(items: list) -> list:
        return items[:: max(len(items) // count, 1)][:count]

    for name in ("brain-tumours", "chest-xrays"):
        with (data / name / "cases.csv").open() as rows:
            paths = [data / name / row["path"] for row in csv.DictReader(rows)]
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
    runtime.has_gpu = lambda: False
    encoded = {}
    for precision, quantised in (("fp32", False), ("int8", True)):
        backbone = Dinov2(taps=preset.taps, patches=preset.patches, quantised=quantised)
        encoded[precision] = {name: backbone.tokens(shown) for name, shown in sets.items()}
    # The GPU's graph, on the CPU's kernels. It takes over once the trial is passed.
    runtime.has_gpu, runtime.open_gpu_session = lambda: True, runtime.open_session
    backbone = Dinov2(taps=preset.taps, patches=preset.patches)
    backbone.tokens(sets["CT"][:1] * TRIAL)
    encoded["fp16"] = {name: backbone.tokens(shown) for name, shown in sets.items()}
    print(f"{'':22}{'worst token error':>18}{'median cosine':>15}{'least cosine':>14}")
    for precision in ("int8", "fp16"):
        for name, exact in encoded["fp32"].items():
            tokens = encoded[precision][name]
            pairs = zip(tokens, exact, strict=True)
            error = max(relative_error([a.values], [b.values]) for a, b in pairs)
            cosines = (vectors(tokens) * vectors(exact)).sum(axis=1)
            print(
                f"{precision} {name:17}{error:18.2%}{np.median(cosines):15.4f}{cosines.min():14.4f}"
            )


if __name__ == "__main__":
    main()
