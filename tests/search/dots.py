"""Pictures of even clutter with one small bright dot, whose place is known."""

import cv2
import numpy as np
import PIL.Image

SIDE = 256
Y, X = np.indices((SIDE, SIDE))


def dotted(seed, *dots):
    """Each dot is (x, y, sigma)."""
    random = np.random.default_rng(seed)
    levels = 90 + cv2.resize(random.normal(0, 6, (10, 10)), (SIDE, SIDE), interpolation=2)
    levels += random.normal(0, 1.5, levels.shape)
    levels[:24] += np.linspace(-80, 160, SIDE)  # So that all are shown in one window.
    for x, y, sigma in dots:
        levels += 90 * np.exp(-((X + 0.5 - x) ** 2 + (Y + 0.5 - y) ** 2) / (2 * sigma**2))
    return levels.clip(0, 255).astype(np.uint8)


def box_around(x, y, sigma):
    reach = round(1.75 * sigma)
    return x - reach, y - reach, x + reach, y + reach


def centre(hit):
    return tuple(np.reshape(hit.box, (2, 2)).mean(axis=0))


def write_dotted(folder, count=24):
    """Write a patient's picture each. A third have a fine dot, a third a wide one. Return those."""
    folder.mkdir()
    dots, lines = {}, ["path,patient,label"]
    for seed in range(count):
        x, y = np.random.default_rng(seed).integers(70, SIDE - 40, 2).tolist()
        label = ["fine", "wide", "none"][seed % 3]
        dot = [] if label == "none" else [(x, y, 1.5 if label == "fine" else 3)]
        PIL.Image.fromarray(dotted(seed, *dot)).save(folder / f"p{seed}x.png")
        dots.update({f"p{seed}x.png": each for each in dot})
        lines.append(f"p{seed}x.png,P{seed},{label}")
    (folder / "cases.csv").write_text("\n".join(lines))
    return dots
