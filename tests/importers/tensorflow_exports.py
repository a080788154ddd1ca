"""Exports each fixture as a SavedModel, in fp32 and int8, and holds TensorFlow to the plan.

    python tensorflow_exports.py BUILD/bin/qrt [PATTERN]

PATTERN is a glob such as 'keras/*'. Fails if any is wrong; refusals are only listed.
One is known to fall short: tensorflow/open_sizes in int8, whose 2x2 average is full of ties that
TensorFlow rounds the other way.
"""

import sys

import tensorflow as tf
from fixture_exports import difference, judge_fixtures


def judge_export(path, inputs, outputs, precision):
    try:
        model = tf.saved_model.load(str(path))
        (function,) = model.signatures.values()
        specs = function.structured_input_signature[1]
        found = function(**{key: tf.cast(inputs[key], spec.dtype) for key, spec in specs.items()})
    except Exception as error:
        return "wrong", " ".join(str(error).split())[-300:]
    if any(op.type == "FakeQuantWithMinMaxArgs" for op in model.graph.get_operations()):
        precision = "int8"  # A model that arrives quantized rounds in fp32 too, and meets ties.
    for name, expected in outputs.items():
        if fault := difference(expected, found[name].numpy(), precision):
            return "wrong", f"'{name}' {fault}"
    return "passed", ""


if __name__ == "__main__":
    sys.exit(judge_fixtures(sys.argv[1], "model", judge_export, *sys.argv[2:]))
