"""The ways in which a picture changes as it is passed around, at random strengths."""

from collections.abc import Callable

import cv2
import numpy as np

from likecase.arrays import Bytes

Random = np.random.Generator


def recompressed(picture: Bytes, random: Random) -> Bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 86))]
    return cv2.imdecode(cv2.imencode(".jpg", picture, options)[1], cv2.IMREAD_GRAYSCALE)


def resized(picture: Bytes, random: Random) -> Bytes:
    """By half to one and a half; one time in four, to the square that networks take."""
    size = np.multiply(picture.shape[::-1], random.uniform(0.5, 1.5)).round().astype(int)
    size = (224, 224) if random.random() < 0.25 else tuple(size)
    shrinks = size[0] < picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def rewindowed(picture: Bytes, random: Random) -> Bytes:
    low, high = random.uniform(0, 40), random.uniform(190, 255)
    levels = np.clip((picture - low) / (high - low), 0, 1) ** random.uniform(0.7, 1.4)
    return (255 * levels).round().astype(np.uint8)


def cropped(picture: Bytes, random: Random) -> Bytes:
    """By up to a tenth on each side."""
    rows, columns = picture.shape
    top, left, bottom, right = (random.uniform(0, 0.1, 4) * (2 * picture.shape)).astype(int)
    return picture[top : rows - bottom, left : columns - right]


def annotated(picture: Bytes, random: Random) -> Bytes:
    """With text in two corners, and an arrow and a ring on the anatomy."""
    marked, size = picture.copy(), np.array(picture.shape[::-1])
    pen = 255, max(round(size[0] / 256), 1), cv2.LINE_AA
    for text, place in ((f"CASE {random.integers(10**5)}", (0.03, 0.08)), ("R", (0.88, 0.95))):
        corner = (size * place).astype(int)
        cv2.putText(marked, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size[0] / 500, *pen)
    tip = size * random.uniform(0.35, 0.65, 2)
    cv2.arrowedLine(marked, (tip + size * 0.15).astype(int), tip.astype(int), *pen)
    cv2.circle(marked, tip.astype(int), int(size[0] * 0.06), *pen)
    return marked


def combined(picture: Bytes, random: Random) -> Bytes:
    """Three of the others, one after another."""
    steps = rewindowed, cropped, annotated, resized, recompressed
    for step in sorted(random.choice(len(steps), 3, replace=False)):
        picture = steps[step](picture, random)
    return picture


def mirrored(picture: Bytes, random: Random) -> Bytes:
    return cv2.flip(picture, int(random.random() < 0.7))


def turned(picture: Bytes, random: Random) -> Bytes:
    """By right angles, by a little or by anything, with the corners cut off or the canvas grown."""
    if (choice := random.integers(4)) == 0:
        return np.ascontiguousarray(np.rot90(picture, random.integers(1, 4)))
    size = np.array(picture.shape[::-1])
    angle = random.uniform(-20, 20) if choice == 1 else random.uniform(0, 360)
    affine = cv2.getRotationMatrix2D((size - 1) / 2, angle, 1)
    canvas = np.ceil(abs(affine[:, :2]) @ size).astype(int) if random.random() < 0.5 else size
    affine[:, 2] += (canvas - size) / 2
    return cv2.warpAffine(picture, affine, canvas)


def inverted(picture: Bytes, random: Random) -> Bytes:
    return 255 - picture


def equalised(picture: Bytes, random: Random) -> Bytes:
    """As a whole, or one time in three by CLAHE."""
    adaptive = random.random() < 1 / 3
    return cv2.createCLAHE(2).apply(picture) if adaptive else cv2.equalizeHist(picture)


def augmented(picture: Bytes, random: Random) -> Bytes:
    """Turned or mirrored, with two other changes, as a training pipeline would leave it."""
    first = (turned, mirrored)[random.integers(2)]
    steps = rewindowed, mirrored, cropped, resized, recompressed
    picture = first(picture, random)
    for step in sorted(random.choice(len(steps), 2, replace=False)):
        picture = steps[step](picture, random)
    return picture


ALTERATIONS: list[Callable[[Bytes, Random], Bytes]] = [
    recompressed,
    resized,
    rewindowed,
    cropped,
    annotated,
    combined,
    mirrored,
    turned,
    inverted,
    equalised,
    augmented,
]
