"""Writes an Inception-v3 SavedModel with a head for five classes, and a folder of each class."""

import sys
from pathlib import Path

import keras
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import transfer

SIDE = 299
# Folders in sorted order, each with its Fashion-MNIST label and its share of the 3,670 images.
CLASSES = {
    "ankle_boot": (9, 633),
    "coat": (4, 898),
    "dress": (3, 641),
    "sandal": (5, 699),
    "sneaker": (7, 799),
}
TRAINING_IMAGES = 100  # Of each class.
HEIGHTS, WIDTHS = (200, 340), (240, 500)


def pretrained_base() -> keras.Model:
    checkpoint = transfer.Checkpoint("timm/inception_v3.tv_in1k")
    base = keras.applications.InceptionV3(
        include_top=False, weights=None, input_shape=(SIDE, SIDE, 3), pooling="avg"
    )
    # Keras numbers its layers in the sorted order of these names, but with 5x5 branches second.
    suffix = ".conv.weight"
    modules = [name.removesuffix(suffix) for name in checkpoint.tensors if name.endswith(suffix)]
    modules.sort(key=lambda name: name.replace("branch5x5", "branch2"))
    for index, module in enumerate(modules):
        number = f"_{index}" if index else ""
        # Its batch norms have no scale, which goes into the kernel and the mean instead.
        scale, offset, mean, variance = checkpoint.batch_norm(f"{module}.bn")
        base.get_layer(f"conv2d{number}").set_weights([checkpoint.kernel(f"{module}.conv") * scale])
        base.get_layer(f"batch_normalization{number}").set_weights([offset, mean * scale, variance])
    return base


def photograph(image: transfer.Bytes, random: np.random.Generator) -> bytes:
    return transfer.encode(image, int(random.integers(*HEIGHTS)), int(random.integers(*WIDTHS)))


def main() -> None:
    arguments = transfer.parse_arguments(__doc__, Path(__file__).parent)
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    images, labels = transfer.read_split(arguments.data, "t10k")
    for name, (label, count) in CLASSES.items():
        folder = arguments.output / "photos" / name
        folder.mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(images[labels == label][:count]):
            (folder / f"{index}.jpg").write_bytes(photograph(image, random))

    images, labels = transfer.read_split(arguments.data, "train")
    pixels = (
        transfer.decode(photograph(image, random), SIDE) * 2 - 1
        for label, _ in CLASSES.values()
        for image in images[labels == label][:TRAINING_IMAGES]
    )
    classes = np.arange(len(CLASSES), dtype=np.uint8).repeat(TRAINING_IMAGES)
    model = transfer.with_new_head(pretrained_base(), pixels, classes)
    model.export(arguments.output / "saved_model", verbose=False)


if __name__ == "__main__":
    main()
