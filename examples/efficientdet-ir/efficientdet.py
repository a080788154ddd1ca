"""EfficientDet-D0 (Tan, Pang and Le, 2020) in TensorFlow: the network and its anchors."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from collages import Floats

Tensor = Any  # TensorFlow is opaque to mypy.

CLASSES = 90
LEVELS = range(3, 8)
CHANNELS = 64
REPEATS = 3  # Of the BiFPN, and of the layers in each head.
ANCHOR_SHAPES = [
    (4 * 2 ** (octave / 3) / math.sqrt(aspect), 4 * 2 ** (octave / 3) * math.sqrt(aspect))
    for octave in range(3)
    for aspect in (1, 2, 0.5)
]


class WeightedSum(layers.Layer):  # type: ignore[misc]
    """The BiFPN's fast normalised fusion."""

    def build(self, shapes: list[Any]) -> None:
        self.shares = self.add_weight("shares", [len(shapes)], initializer="ones")

    def call(self, maps: list[Tensor]) -> Tensor:
        shares = tf.nn.relu(self.shares)
        shares /= tf.reduce_sum(shares) + 1e-4
        return tf.add_n([x * shares[i] for i, x in enumerate(maps)])


def project(x: Tensor) -> Tensor:
    return layers.BatchNormalization()(layers.Conv2D(CHANNELS, 1)(x))


def halve(x: Tensor) -> Tensor:
    return layers.MaxPool2D(3, 2, "same")(x)


def fuse(*maps: Tensor) -> Tensor:
    summed = WeightedSum()([x if x.shape[-1] == CHANNELS else project(x) for x in maps])
    mixed = layers.SeparableConv2D(CHANNELS, 3, padding="same")(tf.nn.silu(summed))
    return layers.BatchNormalization()(mixed)


def bifpn(maps: list[Tensor]) -> list[Tensor]:
    down = [maps[-1]]
    for x in maps[-2::-1]:
        down.insert(0, fuse(x, layers.UpSampling2D()(down[0])))
    up = [down[0]]
    for x, middle in zip(maps[1:-1], down[1:-1], strict=True):
        up.append(fuse(x, middle, halve(up[-1])))
    return [*up, fuse(maps[-1], halve(up[-1]))]


def head(maps: list[Tensor], name: str, width: int, bias: float) -> Tensor:
    """Gives `width` numbers for each anchor. The levels share weights, but not BatchNorms."""
    hidden = [layers.SeparableConv2D(CHANNELS, 3, padding="same") for _ in range(REPEATS)]
    last = layers.SeparableConv2D(
        len(ANCHOR_SHAPES) * width,
        3,
        padding="same",
        bias_initializer=keras.initializers.Constant(bias),
        name=f"{name}_predict",
    )
    results = []
    for x in maps:
        for layer in hidden:
            x = tf.nn.silu(layers.BatchNormalization()(layer(x)))
        results.append(layers.Reshape((-1, width))(last(x)))
    return layers.Concatenate(1, name=name)(results)


def network() -> Any:
    """From pixels in 0..255, with sides that 128 divides, to class logits and box offsets."""
    pixels = layers.Input((None, None, 3))
    backbone = keras.applications.EfficientNetB0(
        include_top=False, weights=None, input_tensor=pixels, drop_connect_rate=0
    )
    stages = ("block3b_add", "block5c_add", "block7a_project_bn")
    maps = [backbone.get_layer(name).output for name in stages]
    maps.append(halve(project(maps[-1])))
    maps.append(halve(maps[-1]))
    for _ in range(REPEATS):
        maps = bifpn(maps)
    rare = -math.log(99)  # Every class starts with a score of 0.01.
    return keras.Model(pixels, [head(maps, "class", CLASSES, rare), head(maps, "box", 4, 0)])


def anchors(side: int) -> Floats:
    """N x (centre y, centre x, height, width), in the order of the network's outputs."""
    rows = [
        ((y + 0.5) * stride, (x + 0.5) * stride, height * stride, width * stride)
        for stride in (2**level for level in LEVELS)
        for y, x in np.ndindex(side // stride, side // stride)
        for height, width in ANCHOR_SHAPES
    ]
    return np.array(rows, np.float32)


def decode(offsets: Tensor, priors: Tensor) -> Tensor:
    """Gives (top, left, bottom, right) for offsets from anchors."""
    centre = offsets[..., :2] * priors[..., 2:] + priors[..., :2]
    half = tf.exp(offsets[..., 2:]) * priors[..., 2:] / 2
    return tf.concat([centre - half, centre + half], -1)
