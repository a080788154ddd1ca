"""What the two Keras examples share: ImageNet weights, Fashion-MNIST as JPEGs, and a new head."""

import argparse
import gzip
import io
from collections.abc import Iterable
from pathlib import Path

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
SIDE = 28
BATCH = 16


def parse_arguments(description: str, output: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the four gzipped IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--output", type=Path, default=output, help="folder to write in")
    arguments = parser.parse_args()
    if not (arguments.data / "train-images-idx3-ubyte.gz").exists():
        parser.exit(1, "Install dataset-fashion-mnist, or name its folder with --data.\n")
    arguments.output.mkdir(parents=True, exist_ok=True)
    return arguments


def read_split(folder: Path, split: str) -> tuple[Bytes, Bytes]:
    """Returns the images (N x 28 x 28) and labels of "train" or "t10k"."""

    def payload(name: str, header_bytes: int) -> Bytes:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    return payload("images-idx3", 16).reshape(-1, SIDE, SIDE), payload("labels-idx1", 8)


def encode(image: Bytes, height: int, width: int) -> bytes:
    """Enlarges a grey image to the size of a photograph, as a JPEG."""
    file = io.BytesIO()
    Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC).save(file, "JPEG")
    return file.getvalue()


def decode(jpeg: bytes, side: int) -> Floats:
    """Returns RGB in 0..1, stretched to a square."""
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    square = image.resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(square, np.float32) / np.float32(255)


class Checkpoint:
    """A timm model's weights, in the layouts of Keras."""

    def __init__(self, repository: str) -> None:
        self.tensors: dict[str, Floats] = load_file(
            hf_hub_download(repository, "model.safetensors")
        )

    def kernel(self, module: str) -> Floats:
        return self.tensors[f"{module}.weight"].transpose(2, 3, 1, 0)

    def batch_norm(self, module: str) -> list[Floats]:
        parts = ("weight", "bias", "running_mean", "running_var")
        return [self.tensors[f"{module}.{part}"] for part in parts]


def with_new_head(base: keras.Model, images: Iterable[Floats], labels: Bytes) -> keras.Model:
    """Transfer learning: trains a classifier on the frozen base's features, and joins the two."""
    pixels = np.stack(list(images))
    features = base.predict(pixels, batch_size=BATCH, verbose=0)
    classifier = keras.layers.Dense(int(labels.max()) + 1, "softmax", name="predictions")
    head = keras.Sequential([keras.Input(features.shape[1:]), classifier])
    head.compile(keras.optimizers.Adam(0.002), "sparse_categorical_crossentropy")
    history = head.fit(features, labels, batch_size=100, epochs=100, verbose=0).history
    print(f"trained on {len(labels)} images, to a loss of {history['loss'][-1]:.3f}")
    return keras.Model(base.input, classifier(base.output))
