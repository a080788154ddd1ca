"""Trains the detector from nothing, briefly: mostly on small canvases, which cost the least."""

import time
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from numpy.typing import NDArray

from collages import Collage, Collages, Floats, overlaps
from efficientdet import CLASSES, Tensor, anchors, network

# A canvas's side, the batch, the steps, and the learning rate at their start and end. The large
# canvases show the coarse levels what lies away from a border.
STAGES = (
    (128, 4, 30, 1e-4, 4e-3),
    (128, 4, 550, 4e-3, 4e-3),
    (128, 4, 150, 4e-3, 1.5e-3),
    (256, 1, 110, 1.5e-3, 3e-4),
    (512, 1, 20, 3e-4, 0),
)
BACKGROUND, IGNORED = -1, -2


def targets(collage: Collage, priors: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Gives each anchor's class and offsets."""
    centres, sizes = priors[:, :2], priors[:, 2:]
    iou = overlaps(collage.boxes, np.hstack([centres - sizes / 2, centres + sizes / 2]))
    iou[np.arange(len(iou)), iou.argmax(1)] = 1  # Every item gets at least one anchor.
    item, best = iou.argmax(0), iou.max(0)
    classes = np.select([best >= 0.5, best >= 0.4], [collage.classes[item], IGNORED], BACKGROUND)
    low, high = collage.boxes[item, :2], collage.boxes[item, 2:]
    offsets = np.hstack([((low + high) / 2 - centres) / sizes, np.log((high - low) / sizes)])
    return classes.astype(np.int32), offsets


def loss(logits: Tensor, offsets: Tensor, classes: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The focal loss of the classes and the L1 loss of the boxes, for each matched anchor."""
    truth = tf.one_hot(classes, CLASSES)
    miss = tf.sigmoid(logits * (1 - 2 * truth))
    focal = -tf.square(miss) * tf.math.log(1 + 1e-6 - miss)
    counted, matched = tf.cast(classes != IGNORED, tf.float32), tf.cast(classes >= 0, tf.float32)
    count = tf.reduce_sum(matched)
    return (
        tf.reduce_sum(tf.reduce_sum(focal, -1) * counted) / count,
        tf.reduce_sum(tf.reduce_sum(tf.abs(offsets - wanted), -1) * matched) / count,
    )


def train(collages: Collages) -> Any:
    model = network()  # In float32: on a CPU, depthwise gradients are far slower in bfloat16.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.9
    optimizer = keras.optimizers.legacy.Adam(tf.Variable(0.0), beta_2=0.99)
    fused_loss = tf.function(loss, jit_compile=True)

    def step(pixels: Tensor, classes: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        with tf.GradientTape() as tape:
            logits, offsets = model(pixels, training=True)
            focal, l1 = fused_loss(logits, offsets, classes, wanted)
            total = focal + l1
        optimizer.minimize(total, model.trainable_variables, tape=tape)
        return focal, l1

    compiled = tf.function(step).get_concrete_function(
        tf.TensorSpec((None, None, None, 3)),
        tf.TensorSpec((None, None), tf.int32),
        tf.TensorSpec((None, None, 4)),
    )
    for side, batch, steps, first_rate, last_rate in STAGES:
        priors = anchors(side)
        for done, rate in enumerate(np.linspace(first_rate, last_rate, steps)):
            optimizer.learning_rate.assign(rate)
            pictures = [collages.make(side) for _ in range(batch)]
            classes, wanted = zip(*(targets(p, priors) for p in pictures), strict=True)
            pixels = np.stack([p.pixels for p in pictures]).astype(np.float32)
            focal, l1 = compiled(*map(tf.constant, (pixels, np.stack(classes), np.stack(wanted))))
            if done % 50 == 0:
                print(
                    f"{side}x{side}, step {done}: classes {focal:.3f}, boxes {l1:.3f}",
                    f"({time.process_time():.1f} CPU seconds)",
                    flush=True,
                )
    return model
