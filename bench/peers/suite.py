"""The models that are raced and scored, and how a photograph becomes each one's input."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]
Tensors = list[NDArray[Any]]  # One for each of a model's inputs, whose first axis counts samples.

# export.py records where a model's weights came from under this key of its ONNX metadata.
WEIGHTS_KEY = "weights"
RANDOM_WEIGHTS = "random"


@dataclass(frozen=True)
class Preprocessing:
    """Resizes the short side, crops the centre, then takes (pixel * scale - mean) / std."""

    resize: int = 256
    crop: int = 224
    channels: str = "rgb"
    scale: float = 1 / 255
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def flags(self) -> list[str]:
        """The same recipe as options of `qrt compile`."""
        if self == Preprocessing():
            return ["--preprocess", "imagenet"]
        return [
            *("--resize", str(self.resize), "--crop", str(self.crop)),
            *("--channels", self.channels, "--scale", str(self.scale)),
            *("--mean", ",".join(map(str, self.mean)), "--std", ",".join(map(str, self.std))),
        ]

    def load(self, path: Path) -> Floats:
        """One photograph, as 3 x crop x crop."""
        with Image.open(path) as file:
            image = file.convert("RGB")
        width, height = (side * self.resize // min(image.size) for side in image.size)
        left, top = (width - self.crop) // 2, (height - self.crop) // 2
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(image.crop((left, top, left + self.crop, top + self.crop)))
        if self.channels == "bgr":
            pixels = pixels[..., ::-1]
        normalized = (pixels * self.scale - self.mean) / self.std
        return np.ascontiguousarray(normalized.transpose(2, 0, 1), np.float32)

    def stack(self, paths: Sequence[Path]) -> Floats:
        samples = np.empty((len(paths), 3, self.crop, self.crop), np.float32)
        for index, path in enumerate(paths):
            samples[index] = self.load(path)
        return samples


@dataclass(frozen=True)
class Model:
    name: str
    source: str  # A repository on the Hugging Face hub, or a file in the corpus folder.
    preprocessing: Preprocessing = Preprocessing()
    raced: bool = False  # By default, in race.py.
    scored: bool = False  # By default, in accuracy.py.
    heads: int = 0  # Of a transformer's attention,
    width: int = 0  # and its residual stream.
    tokens: tuple[int, ...] = ()  # A text model's lengths in a race.

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"


HALF = (0.5, 0.5, 0.5)
MAX_TOKENS = 256

SUITE = {
    model.name: model
    for model in (
        Model("resnet18", "timm/resnet18.a1_in1k", raced=True, scored=True),
        Model("resnet50", "timm/resnet50.a1_in1k", raced=True, scored=True),
        Model("resnet50-hf", "microsoft/resnet-50", scored=True),
        Model("mobilenetv2", "timm/mobilenetv2_100.ra_in1k", raced=True),
        Model("densenet121", "timm/densenet121.tv_in1k", raced=True),
        Model(
            "inceptionv3",
            "timm/inception_v3.tv_in1k",
            Preprocessing(resize=341, crop=299, mean=HALF, std=HALF),
            raced=True,
        ),
        Model("efficientnet_b0", "timm/efficientnet_b0.ra_in1k", raced=True),
        Model(
            "squeezenet",
            "SqueezeNet_fp16.onnx",
            Preprocessing(resize=224, channels="bgr", scale=1, mean=(104, 117, 123), std=(1, 1, 1)),
            scored=True,
        ),
        Model(
            "mobilenetv1_025",
            "mbnet128_0.25.h5",
            Preprocessing(resize=146, crop=128, mean=HALF, std=HALF),
            scored=True,
        ),
        Model(
            "minilm", "Xenova/all-MiniLM-L6-v2", raced=True, heads=12, width=384, tokens=(16, 128)
        ),
        Model(
            "distilbert-sst2",
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            heads=12,
            width=768,
            tokens=(128,),
        ),
        Model(
            "vit",
            "google/vit-base-patch16-224",
            Preprocessing(mean=HALF, std=HALF),
            heads=12,
            width=768,
        ),
    )
}


def model_named(name: str) -> Model:
    """An argparse type."""
    if name not in SUITE:
        raise argparse.ArgumentTypeError(f"no model '{name}'; the suite has {', '.join(SUITE)}")
    return SUITE[name]


def existing_path(text: str) -> Path:
    """An argparse type."""
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"'{text}' does not exist")
    return Path(text)


def load_tensors(path: Path) -> Tensors:
    if path.suffix == ".npy":
        return [np.load(path, mmap_mode="r")]
    with np.load(path) as arrays:
        return list(arrays.values())


def batches(samples: Tensors) -> list[Tensors]:
    """Each sample as a batch of one."""
    return [[array[None] for array in sample] for sample in zip(*samples, strict=True)]


def has_random_weights(path: Path) -> bool:
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    return metadata.get(WEIGHTS_KEY) == RANDOM_WEIGHTS


def read_list(path: Path) -> tuple[list[Path], list[int]]:
    """Reads lines of `path label` or `path, label`, whose paths are relative to the list."""
    photographs, labels = [], []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            name, label = line.rsplit(maxsplit=1)
            labels.append(int(label))
        except ValueError:
            raise SystemExit(f"{path}:{number}: expected `path label`, found '{line}'") from None
        photographs.append(path.parent / name.removesuffix(","))
        if not photographs[-1].is_file():
            raise SystemExit(f"{path}:{number}: there is no file '{photographs[-1]}'")
    if not photographs:
        raise SystemExit(f"{path}: the list is empty")
    return photographs, labels
