"""Find compact closed edges that no line of equal grey follows.

A cyst between a kidney and fat is darker on one side and brighter on the other, and a tumour's
bright rim may be broken. So from the middle of each area without edges, the steepest closed path
is found along rays, by dynamic programming, whichever way the grey changes across it.
"""

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Integers, Pixels

RAYS, RADII = 48, 20
BLUR = 2.5
SMALLEST, LARGEST = 7, 36
"""In pixels: the least distance from a middle to an edge, and the greatest radius to start at."""
STARTS, SPAN = (0.8, 1.4, 2.3), 2.1
"""Paths are looked for from these multiples of that distance, out to SPAN times as far."""
STEP_COSTS = 0.12 * np.arange(-2, 3, dtype=np.float32) ** 2
"""Of moving in or out by up to two radii between neighbouring rays."""
FAINT, WEAKEST = 0.3, 0.08
"""A slope that counts as none, in levels a pixel, and the share of a ring that may be weak."""
LINING, NOISE = 3.5, 4.0
"""How far inside a ring its grey is read, in pixels, and how much that varies anyway."""
MOTTLED = 30.0
"""A lining counts as varying this much at most, so that a very steep ring passes anyway."""
LEAST_CLARITY = 0.2
LEAST_AREA = 1100
"""Smaller rings are mostly vessels and loops of bowel, which make alike images differ."""
EDGE_BLUR, EDGE_SLOPES = 3.5, (80, 160)
DARK = 15
DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS)


def rings(picture: Bytes) -> list[Integers]:
    """Return contours, (RAYS, 2) as (column, row), the clearest first.

    A clear ring is steep all round and lined with one grey. One that hops between the edges of
    different things is not.
    """
    grey = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), BLUR)
    room = cv2.distanceTransform((~_near_edges(picture)).view(np.uint8), cv2.DIST_L2, 5) + BLUR
    peaks = (room >= cv2.dilate(room, np.ones((13, 13)))) & (room >= SMALLEST) & (grey > DARK)
    middles = cv2.connectedComponentsWithStats(peaks.view(np.uint8))[3][1:]
    columns, rows = middles.round().astype(int).T
    starts = np.outer(room[rows, columns], STARTS)
    which, _ = chosen = np.nonzero(starts < LARGEST)
    if not len(which):
        return []
    radii = starts[chosen][:, None] * np.geomspace(1, SPAN, RADII + 2)
    middles = (middles[which] @ [1, 1j])[:, None]
    levels = _at(grey, middles[..., None] + DIRECTIONS[:, None] * radii[:, None])
    widths = (radii[:, None, 2:] - radii[:, None, :-2]).astype(np.float32)
    slopes = abs(levels[..., 2:] - levels[..., :-2]) / widths

    paths, closed = _best_paths(np.log(slopes + FAINT))
    weakest = np.quantile(np.take_along_axis(slopes, paths[..., None], 2)[..., 0], WEAKEST, axis=1)
    reach = np.take_along_axis(radii, paths + 1, 1)
    lining = _at(grey, middles + DIRECTIONS * (reach - LINING))
    clarity = closed * weakest / (np.minimum(lining.std(axis=1), MOTTLED) + NOISE)
    order = np.argsort(-clarity, kind="stable")[: np.count_nonzero(clarity >= LEAST_CLARITY)]
    points = (middles + DIRECTIONS * reach)[order]
    points = (np.roll(points, 1, axis=1) + points + np.roll(points, -1, axis=1)) / 3
    corners = np.clip(np.dstack([points.real, points.imag]), 0, np.array(grey.shape[::-1]) - 1)
    return [c for c in corners.round().astype(np.int32) if cv2.contourArea(c) >= LEAST_AREA]


def _near_edges(picture: Bytes) -> Booleans:
    # In sixteenths of a level, since whole steps would pass for edges on a gentle slope.
    smooth = cv2.GaussianBlur(picture.astype(np.float32) * 16, (0, 0), EDGE_BLUR)
    across, down = (cv2.Sobel(smooth, -1, *order).astype(np.int16) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(across, down, *EDGE_SLOPES, L2gradient=True)
    return np.asarray(cv2.dilate(edges, np.ones((5, 5), np.uint8)) > 0)


def _best_paths(gains: Floats) -> tuple[Integers, Booleans]:
    """Return the radius on each ray that gains most, and whether that path meets itself.

    `gains` is (rings, RAYS, RADII). Half a turn more at each end lets the path find its own start.
    """
    count, each = len(gains), np.arange(len(gains))
    rays = np.arange(-RAYS // 2, RAYS + RAYS // 2) % RAYS
    totals = np.full((len(rays) + 1, RADII + 4, count), -np.inf, np.float32)
    totals[0, 2:-2] = 0
    for step, ray in enumerate(rays):
        moves = [totals[step, by : by + RADII] - cost for by, cost in enumerate(STEP_COSTS)]
        totals[step + 1, 2:-2] = np.max(moves, axis=0) + gains[:, ray].T
    paths, moves_by = [totals[-1].argmax(axis=0)], np.arange(-2, 3)[:, None]
    for earlier in totals[-2:0:-1]:
        options = earlier[paths[-1] + moves_by, each] - STEP_COSTS[:, None]
        paths.append(paths[-1] + options.argmax(axis=0) - 2)
    turn = np.transpose(paths[::-1])[:, RAYS // 2 : RAYS // 2 + RAYS + 1] - 2
    return turn[:, :-1], abs(turn[:, 0] - turn[:, -1]) <= 1


def _at(grey: Pixels, points: Pixels) -> Floats:
    """Read grey levels at points, x + iy, that have any shape."""
    flat = points.reshape(len(points), -1).astype(np.complex64)
    x, y = np.ascontiguousarray(flat.real), np.ascontiguousarray(flat.imag)
    found = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found, np.float32).reshape(points.shape)
