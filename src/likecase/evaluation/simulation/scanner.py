"""From painted tissues to pixels: build, position, partial volume, texture and noise."""

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Floats

from .canvas import GRID, Canvas, Mask
from .tissues import ORGAN_VALUES, Tissue


class SimulatedScanner:
    """What stays the same across one patient's slices.

    `width` is the canvas's width in mm, `noise` a typical standard deviation in HU or signal.
    """

    def __init__(
        self, random: np.random.Generator, *, modality: str, width: float, noise: float, size: int
    ) -> None:
        self._random, self._modality, self._size = random, modality, size
        build = random.uniform(0.9, 1.08)
        field = float(np.round(width * build * random.uniform(0.97, 1.08)))
        self.pixel_spacing = field / size
        stretch = build * np.exp(np.array([1, -1]) * random.uniform(-0.04, 0.04))
        axis = (np.arange(size) + 0.5) / size - 0.5
        x, y = np.meshgrid(axis + random.uniform(-0.02, 0.02), axis + random.uniform(-0.04, 0.04))
        tilt = random.normal(0, 0.04)
        turned = (x * np.cos(tilt) + y * np.sin(tilt), y * np.cos(tilt) - x * np.sin(tilt))
        self._maps = []
        for along, scale in zip(turned, stretch, strict=True):
            warp = cv2.blur(self._field(4), (size // 5,) * 2) * 0.007
            self._maps.append((GRID * (along * field / width / scale + 0.5 + warp)).astype("f"))
        # Surface coils are more sensitive near the skin.
        shading = 0.05 * self._field(3) + random.uniform(0.2, 1) * (x**2 + y**2 - 0.06)
        self._bias = (random.uniform(0.88, 1.12) * np.exp(shading)).astype(np.float32)
        self._noise = noise * random.uniform(0.7, 1.4)
        self._dose = random.uniform(0.8, 1.25)
        self._textures = [0.8 * self._field(190) + 0.6 * self._field(70) for _ in range(2)]

    def acquire(self, canvas: Canvas) -> tuple[NDArray[np.int16], Mask, NDArray[np.bool_]]:
        """Return a slice's pixels, organ labels and lesion mask, each (size, size)."""
        tissues = [Tissue("background", -1000 if self._modality == "CT" else 0), *canvas.palette]
        values = self._resample(canvas, [t.value + self._dose * t.uptake for t in tissues])
        x, y = self._maps
        indices = cv2.remap(canvas.indices, x, y, cv2.INTER_NEAREST).astype(np.intp)
        phase = 5 * canvas.level
        texture = self._textures[0] * float(np.cos(phase)) + self._textures[1] * float(
            np.sin(phase)
        )
        values += texture * np.array([t.texture for t in tissues], np.float32).take(indices)
        if self._modality == "CT":
            # Filtered back-projection correlates the noise of neighbouring pixels.
            values += 1.6 * cv2.GaussianBlur(self._white_noise(), (3, 3), 0.5)
        else:
            # The magnitude of a complex signal with Gaussian noise is Rician.
            values = np.hypot(values * self._bias + self._white_noise(), self._white_noise())
        return (
            np.rint(np.maximum(values, -1024)).astype(np.int16),
            np.array([ORGAN_VALUES[t.organ] for t in tissues], np.uint8).take(indices),
            np.array([t.lesion for t in tissues]).take(indices),
        )

    def _resample(self, canvas: Canvas, values: list[float]) -> Floats:
        """Average the tissues that share a pixel, which is the partial volume effect."""
        table = np.zeros(256, np.float32)
        table[: len(values)] = values
        sigma = max(0.45 * GRID / self._size, 0.8)
        blurred = cv2.GaussianBlur(cv2.LUT(canvas.indices, table), (0, 0), sigma)
        x, y = self._maps
        return np.asarray(cv2.remap(blurred, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))

    def _field(self, cells: int) -> Floats:
        coarse = self._random.standard_normal((cells, cells), dtype=np.float32)
        return np.asarray(cv2.resize(coarse, (self._size,) * 2, interpolation=cv2.INTER_CUBIC))

    def _white_noise(self) -> Floats:
        return self._noise * self._random.standard_normal((self._size,) * 2, dtype=np.float32)
