"""Find where a place in one slice lies in another scan of the same person."""

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats
from likecase.features.display import grey_square
from likecase.features.image.codes import Patches
from likecase.features.series.alignment import placed_tokens

FEWEST_MATCHES = 12
TOLERANCE = 0.07
"""How far a matched patch may lie from where the others put it, as a share of the image."""
SIDE = 128
LARGEST_CORRECTION = 0.08
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-4


def transform_between(ours: Patches, theirs: Patches) -> Floats:
    """Return the affine, 3 x 3, between places on two upright slices, as fractions of each.

    Patches that choose each other decide it, so a lesion that has grown or gone does not matter.
    If too few agree, the subjects' bounds are laid over each other.
    """
    (tokens, places), (other_tokens, other_places) = placed_tokens(ours), placed_tokens(theirs)
    alike = tokens @ other_tokens.T
    chosen = alike.argmax(axis=1)
    mutual = alike.argmax(axis=0)[chosen] == np.arange(len(tokens))
    on_grids = np.eye(3)
    if mutual.sum() >= FEWEST_MATCHES:
        ends = (
            np.c_[each.real, each.imag] for each in (places[mutual], other_places[chosen[mutual]])
        )
        found, agree = cv2.estimateAffine2D(*ends, ransacReprojThreshold=TOLERANCE)  # type: ignore[call-overload]
        if (
            found is not None
            and agree.sum() >= FEWEST_MATCHES
            and np.linalg.det(found[:, :2]) > 0.3
        ):
            on_grids[:2] = found
    return np.asarray(_from_grid(theirs) @ on_grids @ np.linalg.inv(_from_grid(ours)))


def refined(transform: Floats, ours: Bytes, theirs: Bytes) -> Floats:
    """Correct a transform by the two upright pictures, which are finer than patches.

    It is kept as it is if they disagree with it, as other contrasts of MR may.
    """
    to_pixels = np.array([[SIDE, 0, -0.5], [0, SIDE, -0.5], [0, 0, 1]])
    start = (to_pixels @ transform @ np.linalg.inv(to_pixels))[:2].astype(np.float32)
    squares = grey_square(ours, SIDE), grey_square(theirs, SIDE)
    try:
        _, warp = cv2.findTransformECC(*squares, start, cv2.MOTION_AFFINE, STOP)
    except cv2.error:  # OpenCV's way to say that it did not converge.
        return transform
    found = np.linalg.inv(to_pixels) @ np.vstack([warp, (0, 0, 1)]) @ to_pixels
    inner = np.array([[0.3, 0.3, 0.7, 0.7], [0.3, 0.7, 0.3, 0.7], [1, 1, 1, 1]])
    return found if abs((found - transform) @ inner).max() < LARGEST_CORRECTION else transform


def _from_grid(patches: Patches) -> Floats:
    left, top, right, bottom = patches.grid.window
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
