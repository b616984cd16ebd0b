"""Fit a backbone's projection on seeded, made-up pictures, so that it favours no data set."""

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats
from likecase.features.backbones import Backbone
from likecase.features.display import show
from likecase.features.image.codes import PER_BYTE
from likecase.features.image.projection import TOKEN_DIMENSIONS, Projection, log_spread
from likecase.records import Image

MIRROR_DAMPING = 1.4


def calibrate(backbone: Backbone, *, pictures: int = 200) -> Projection:
    """Encode so many pictures, half of them mirror images of the others."""
    random = np.random.default_rng(0)
    seen, changes = [], []
    for _ in range(pictures // 2):
        picture = dead_leaves(random)
        own, mirrored = (_on_grid(backbone, each) for each in (picture, picture[:, ::-1].copy()))
        seen += [_kept(own), _kept(mirrored)]
        if own.shape == mirrored.shape:
            changes.append(_kept(own - mirrored[:, ::-1]) / 2)
    tokens = np.concatenate(seen)
    centre, deviation = tokens.mean(axis=0), tokens.std(axis=0) + 1e-6
    # A channel that these pictures leave silent, as after a ReLU, may still answer to a scan.
    deviation = np.maximum(deviation, 0.1 * deviation.mean())
    # A lesion is the same on the left as on the right, so what mirroring changes counts for less.
    variances, directions = _principal_axes(np.concatenate(changes) / deviation)
    damping = directions / np.sqrt(1 + MIRROR_DAMPING * variances) / deviation[:, None]
    variances, directions = _principal_axes((tokens - centre) @ damping)
    count = min(TOKEN_DIMENSIONS, len(variances) // PER_BYTE * PER_BYTE)
    # Half-way to white: full whitening lets the weakest directions, mostly noise, count as much.
    axes = damping @ (directions / variances**0.25)[:, :count]
    axes /= ((tokens - centre) @ axes).std()
    spread = np.mean([log_spread((each - centre) @ axes) for each in seen], axis=0)
    return Projection(centre, axes, spread)


def _on_grid(backbone: Backbone, picture: Bytes) -> Floats:
    """Return tokens of shape (rows, columns, width), with NaN for the background."""
    [(grid, values, _)] = backbone.tokens([picture])
    assert values is not None
    tokens = np.full((*grid.kept.shape, values.shape[1]), np.nan, np.float32)
    tokens[grid.kept] = values
    return tokens


def _kept(tokens: Floats) -> Floats:
    return np.asarray(tokens[~np.isnan(tokens[..., 0])])


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """Return variances, the largest first, and their directions as columns."""
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.maximum(variances[::-1], 1e-6), directions[:, ::-1]


def dead_leaves(random: np.random.Generator) -> Bytes:
    """Return overlapping blobs of all sizes, warped, blurred and noisy, often on a dark ground."""
    side = int(random.choice([48, 96, 168, 256]))

    def noise(grain: float) -> Floats:
        white = random.standard_normal((side, side), np.float32)
        smooth = cv2.GaussianBlur(white, (0, 0), grain)
        return np.asarray(smooth / smooth.std())

    leaves = np.full((side, side), random.random(), np.float32)
    for _ in range(int(10 ** random.uniform(0.8, 2.6))):
        radius = side / 2 * random.uniform(0.15, 1) ** 3
        radii = int(radius) + 1, int(radius * random.uniform(0.2, 1)) + 1
        centre = random.integers(side, size=2).tolist()
        rim = cv2.FILLED if random.random() < 0.8 else int(random.integers(1, 4))
        cv2.ellipse(leaves, centre, radii, random.uniform(0, 180), 0, 360, (random.random(),), rim)
    y, x = np.indices((side, side), np.float32)
    reach = random.uniform(0, side / 30)
    warp = x + reach * noise(side / 16), y + reach * noise(side / 16)
    warped = cv2.remap(leaves, *warp, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    pixels = np.asarray(cv2.GaussianBlur(warped, (0, 0), random.uniform(0.4, 2)), np.float32)
    for grain in (side / 6, side / 30, 1.5, 0.6):
        pixels += noise(grain) * 0.2 * random.random() ** 3
    if random.random() < 0.6:
        across, down = random.uniform(0.35, 0.5, 2) * side
        inside = np.hypot((x - side / 2) / across, (y - side / 2) / down) < 1
        pixels = (pixels - pixels.min()) * inside
    return show(Image(pixels))
