"""Writes a DenseNet-121 SavedModel with a head for Fashion-MNIST, and TFRecords of grey JPEGs."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import transfer

SIDE = 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
RECORDS = 1000
IMAGE_SIDES = (200, 400)  # Some are smaller than the model's input.


def timm_module(layer: str) -> str:
    """Translates the name of a Keras layer, such as conv2_block1_0_bn."""
    if match := re.fullmatch(r"conv(\d)_block(\d+)_(\d)_(bn|conv)", layer):
        stage, block, position = map(int, match.groups()[:3])
        part = f"norm{position + 1}" if match[4] == "bn" else f"conv{position}"
        return f"features.denseblock{stage - 1}.denselayer{block}.{part}"
    if match := re.fullmatch(r"pool(\d)_(bn|conv)", layer):
        return f"features.transition{int(match[1]) - 1}.{match[2].replace('bn', 'norm')}"
    return "features." + {"conv1_conv": "conv0", "conv1_bn": "norm0", "bn": "norm5"}[layer]


def pretrained_base() -> keras.Model:
    checkpoint = transfer.Checkpoint("timm/densenet121.tv_in1k")
    base = keras.applications.DenseNet121(
        include_top=False, weights=None, input_shape=(SIDE, SIDE, 3), pooling="avg"
    )
    for layer in base.layers:
        if isinstance(layer, keras.layers.Conv2D):
            layer.set_weights([checkpoint.kernel(timm_module(layer.name))])
        elif isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights(checkpoint.batch_norm(timm_module(layer.name)))
    return base


def preprocess(jpeg: bytes) -> transfer.Floats:
    """What config.yaml asks of qrt, as the images are square."""
    return (transfer.decode(jpeg, SIDE) - MEAN) / STD


def write_records(path: Path, images: transfer.Bytes, labels: transfer.Bytes) -> list[bytes]:
    """Writes them as ImageNet's are, with labels that count from 1. Returns the JPEGs."""
    sides = np.random.default_rng(0).integers(*IMAGE_SIDES, len(images))
    jpegs = [transfer.encode(image, side, side) for image, side in zip(images, sides, strict=True)]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for jpeg, label, side in zip(jpegs, labels, sides, strict=True):
            example = tf.train.Example()
            features = example.features.feature
            features["image/encoded"].bytes_list.value.append(jpeg)
            features["image/format"].bytes_list.value.append(b"JPEG")
            features["image/height"].int64_list.value.append(side)
            features["image/width"].int64_list.value.append(side)
            features["image/class/label"].int64_list.value.append(label + 1)
            writer.write(example.SerializeToString(deterministic=True))
    return jpegs


def main() -> None:
    arguments = transfer.parse_arguments(__doc__, Path(__file__).parent)
    keras.utils.set_random_seed(0)
    images, labels = transfer.read_split(arguments.data, "t10k")
    write_records(arguments.output / "validation.tfrecord", images[:RECORDS], labels[:RECORDS])
    images, labels = transfer.read_split(arguments.data, "train")
    jpegs = write_records(arguments.output / "train.tfrecord", images[:RECORDS], labels[:RECORDS])

    model = transfer.with_new_head(pretrained_base(), map(preprocess, jpegs), labels[:RECORDS])
    model.export(arguments.output / "saved_model", verbose=False)


if __name__ == "__main__":
    main()
