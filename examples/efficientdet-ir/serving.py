"""Wraps a network in all that a deployed detector has around it, and writes it as OpenVINO IR."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import openvino
import tensorflow as tf

from collages import Floats
from efficientdet import Tensor, decode

CANDIDATES = 5000
DETECTIONS = 100
OVERLAP = 0.5
LEAST_SCORE = 0.05


def select(logits: Tensor, offsets: Tensor, priors: Floats) -> list[Tensor]:
    """Gives the boxes, scores and classes that suppression keeps, each padded with zeros."""
    classes = logits.shape[-1]
    best, places = tf.math.top_k(tf.reshape(logits, [-1]), min(CANDIDATES, len(priors)))
    anchor = places // classes
    boxes = decode(tf.gather(offsets[0], anchor), tf.gather(priors, anchor))
    kept, scores = tf.image.non_max_suppression_with_scores(
        boxes, tf.sigmoid(best), DETECTIONS, OVERLAP, LEAST_SCORE
    )
    missing = [0, DETECTIONS - tf.size(kept)]
    return [
        tf.pad(tf.gather(boxes, kept), [missing, [0, 0]])[None],
        tf.pad(scores, [missing])[None],
        tf.pad(tf.gather(places % classes, kept), [missing])[None],
    ]


def detector(network: Any, priors: Floats, side: int) -> Callable[[Tensor], dict[str, Tensor]]:
    def nothing() -> list[Tensor]:
        shape = (1, DETECTIONS)
        return [tf.zeros((*shape, 4)), tf.zeros(shape), tf.zeros(shape, tf.int32)]

    def detect(pixels: Tensor) -> list[Tensor]:
        logits, offsets = network(pixels)
        return select(logits, offsets, priors)

    def serve(image: Tensor) -> dict[str, Tensor]:
        pixels = tf.cast(image, tf.float32)
        fits = tf.reduce_all(tf.shape(image)[1:3] == side)
        sized = tf.cond(fits, lambda: pixels, lambda: tf.image.resize(pixels, (side, side)))
        sized = tf.ensure_shape(sized, (1, side, side, 3))
        # A black frame, as from a covered camera, skips the network.
        found = tf.cond(tf.reduce_max(sized) > 0, lambda: detect(sized), nothing)
        return dict(zip(("boxes", "scores", "classes"), found, strict=True))

    return serve


def export(network: Any, priors: Floats, side: int, saved_model: Path, xml: Path) -> None:
    module = tf.Module()
    module.weights = network.weights
    signature = [tf.TensorSpec((1, None, None, 3), tf.uint8, "image")]
    serve = tf.function(detector(network, priors, side), input_signature=signature)
    tf.saved_model.save(module, str(saved_model), serve)
    openvino.save_model(openvino.convert_model(saved_model), xml, compress_to_fp16=False)
