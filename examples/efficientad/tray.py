"""Pictures of a tray of eight garments from Fashion-MNIST, with and without defects."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

Size = tuple[int, int]  # Height and width.

DEFECTS = ("stain", "scratch", "missing", "wrong")
ROWS, COLUMNS = 4, 2
DYES = ("tomato", "gold", "skyblue", "wheat", "palegreen", "orchid", "white", "orange")
FELT = (40, 52, 60)


def read_garments(folder: Path) -> list[Image.Image]:
    """The first training images: one for each place, and one that belongs nowhere."""
    content = gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)
    return [Image.fromarray(image) for image in images[: ROWS * COLUMNS + 1]]


class Tray:
    """Each garment has its place and dye. Its position, the light and the sensor's noise vary."""

    def __init__(self, garments: list[Image.Image], size: Size, seed: int) -> None:
        self.garments = garments
        self.size = size
        self.cell = size[0] // ROWS, size[1] // COLUMNS
        self.side = min(self.cell) * 7 // 8
        self.random = np.random.default_rng(seed)

    def centre(self, place: int) -> tuple[int, int]:
        """As x and y. It varies by a fiftieth of a garment."""
        row, column = divmod(place, COLUMNS)
        dx, dy = self.random.uniform(-0.02, 0.02, 2) * self.side
        return round((column + 0.5) * self.cell[1] + dx), round((row + 0.5) * self.cell[0] + dy)

    def lay(self, picture: Image.Image, place: int, defect: str | None) -> None:
        if defect == "missing":
            return
        garment = self.garments[-1 if defect == "wrong" else place]
        garment = garment.resize((self.side, self.side), Image.Resampling.BICUBIC)
        x, y = self.centre(place)
        corner = x - self.side // 2, y - self.side // 2
        picture.paste(ImageOps.colorize(garment, FELT, DYES[place]), corner)
        draw, reach = ImageDraw.Draw(picture), self.side // 12
        if defect == "stain":
            draw.ellipse((x - reach, y - reach, x + reach, y + reach), "saddlebrown")
        if defect == "scratch":
            draw.line((x - 3 * reach, y - reach, x + 3 * reach, y + reach), "silver", 2)

    def photograph(self, defect: str | None = None) -> Image.Image:
        picture = Image.new("RGB", self.size[::-1], FELT)
        spoilt = self.random.integers(ROWS * COLUMNS)
        for place in range(ROWS * COLUMNS):
            self.lay(picture, place, defect if place == spoilt else None)
        pixels = np.asarray(picture) * self.random.uniform(0.95, 1.0)
        pixels += self.random.normal(0, 2, pixels.shape)
        return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
