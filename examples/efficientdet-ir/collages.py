"""Generates pictures of Fashion-MNIST items, scattered on soft backgrounds, with their boxes."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

SMALLEST, LARGEST = 30, 60  # An item's longer side, in pixels.


def overlaps(a: Floats, b: Floats) -> Floats:
    """The IoU of each box of `a` with each of `b`."""
    a, b = a.T[:, :, None], b.T[:, None, :]
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod(0)
    result: Floats = shared / ((a[2:] - a[:2]).prod(0) + (b[2:] - b[:2]).prod(0) - shared)
    return result


@dataclass
class Collage:
    pixels: NDArray[np.uint8]  # side x side x 3
    boxes: Floats  # N x (top, left, bottom, right)
    classes: NDArray[np.int32]


class Collages:
    def __init__(self, folder: Path, split: str, seed: int) -> None:
        def payload(name: str, header_bytes: int) -> NDArray[np.uint8]:
            content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
            return np.frombuffer(content, np.uint8, offset=header_bytes)

        self.items = payload("images-idx3", 16).reshape(-1, 28, 28)
        self.labels = payload("labels-idx1", 8)
        self.random = np.random.default_rng(seed)

    def make(self, side: int, pixels_per_try: int = 300) -> Collage:
        """An item is left out if its place is taken."""
        corners = self.random.integers(0, 90, (side // 64 + 1, side // 64 + 1, 3), np.uint8)
        canvas = Image.fromarray(corners).resize((side, side), Image.Resampling.BILINEAR)
        taken = np.zeros((side, side), bool)
        boxes, classes = [], []
        for _ in range(side * side // pixels_per_try):
            index = self.random.integers(len(self.items))
            item = Image.fromarray(self.items[index])
            item = item.crop(item.getbbox())
            scale = SMALLEST * (LARGEST / SMALLEST) ** self.random.random() / max(item.size)
            width, height = (round(scale * length) for length in item.size)
            top, left = (int(self.random.integers(side - n + 1)) for n in (height, width))
            place = taken[top : top + height, left : left + width]
            if place.any():
                continue
            place[:] = True
            colour = tuple(self.random.integers(170, 256, 3).tolist())
            canvas.paste(
                colour, (left, top), item.resize((width, height), Image.Resampling.BICUBIC)
            )
            boxes.append((top, left, top + height, left + width))
            classes.append(self.labels[index])
        return Collage(np.asarray(canvas), np.array(boxes, np.float32), np.array(classes, np.int32))
