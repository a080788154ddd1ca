#!/usr/bin/env python3
"""Compiles and runs graphs of a usual size, and of 10 and 100 times as many nodes. Needs onnx.

Prints the CPU seconds and peak megabytes of each, and fails if the last step costs over 25 times
as much as the one before.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = ["batch", 4, 4, 4]
random = np.random.default_rng(1)


class Graph:
    def __init__(self):
        self.nodes, self.constants, self.outputs = [], [], []

    def add(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weights(self, *shape):
        return self.constant(random.normal(0, 0.3, shape).astype(np.float32))


def value(name, kind=onnx.TensorProto.FLOAT, shape=None):
    return helper.make_tensor_value_info(name, kind, shape)


def residual(graph, x):
    y = graph.add("Conv", x, graph.weights(4, 4, 3, 3), pads=[1] * 4)
    return graph.add("Tanh", graph.add("Add", x, graph.add("Relu", y)))


def shared(graph, x):
    weights = graph.constants[0].name if graph.constants else graph.weights(4, 4)
    return graph.add("Add", "x", graph.add("Sigmoid", graph.add("MatMul", x, weights)))


def attention(graph, x):
    x = graph.add("LayerNormalization", x, graph.weights(4), graph.weights(4))
    query, key, values = (graph.add("MatMul", x, graph.weights(4, 4)) for _ in range(3))
    scores = graph.add("MatMul", query, graph.add("Transpose", key, perm=[0, 1, 3, 2]))
    return graph.add("Add", x, graph.add("MatMul", graph.add("Softmax", scores), values))


def moves(graph, x):
    flat = graph.add("Flatten", graph.add("Transpose", x, perm=[0, 2, 3, 1]))
    return graph.add("Reshape", graph.add("Tanh", flat), graph.add("Shape", x))


def elementwise(graph, x):
    return graph.add("Relu", graph.add("Tanh", graph.add("Add", x, graph.weights(1))))


def outputs(graph, x):
    graph.outputs.append(x)
    return graph.add("Relu", graph.add("Conv", "x", graph.weights(4, 4, 1, 1)))


def branches(graph, x):
    def side(op):
        name = f"{op}{len(graph.nodes)}"
        return helper.make_graph([helper.make_node(op, [x], [name])], name, [], [value(name)])

    total = graph.add("ReduceSum", x, keepdims=0)
    choice = graph.add("Less", total, graph.constant(np.float32(1)))
    return graph.add("If", choice, then_branch=side("Tanh"), else_branch=side("Abs"))


def folded(graph, x):
    size = graph.constant([len(graph.nodes) % 500 + 1, len(graph.nodes) // 500 + 1])
    bias = graph.add("ReduceMax", graph.add("ConstantOfShape", size), keepdims=0)
    return graph.add("Tanh", graph.add("Add", x, bias))


def concat(graph, x):
    return outputs(graph, x)


BLOCKS = [residual, shared, attention, moves, elementwise, outputs, concat, branches, folded]


def write_model(path, block, nodes):
    graph, x = Graph(), "x"
    while len(graph.nodes) < nodes:
        x = block(graph, x)
    ends = [*graph.outputs[1:], x]
    ends = [graph.add("Concat", *ends, axis=1)] if block is concat else ends
    ports = [value("x", shape=SHAPE)], [value(end) for end in ends]
    whole = helper.make_graph(graph.nodes, "graph", *ports, graph.constants)
    onnx.save(helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)]), path)


def cost(*command):
    """GNU time starts it, so that the peak is not this script's."""
    result = subprocess.run(
        ["time", "-f", "%U %S %M", *command, "--threads", "1"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    user, system, kilobytes = map(float, result.stderr.split()[-3:])
    return user + system, kilobytes / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qrt", type=lambda text: Path(text).resolve())
    parser.add_argument("blocks", nargs="*")
    parser.add_argument("--nodes", type=int, nargs="+", default=[200, 2000, 20000])
    options, linear = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        np.save("x.npy", random.normal(size=(2, *SHAPE[1:])).astype(np.float32))
        for block in BLOCKS:
            if options.blocks and block.__name__ not in options.blocks:
                continue
            rows = {"compile": [], "run": []}
            for nodes in options.nodes:
                write_model("m", block, nodes)
                rows["compile"].append(
                    cost(options.qrt, "compile", "m", "--data", "x.npy", "-o", "p")
                )
                rows["run"].append(cost(options.qrt, "run", "p", "--input", "x.npy"))
            for name, costs in rows.items():
                cells = (f"{seconds:6.2f} s {memory:5.0f} MB" for seconds, memory in costs)
                print(f"{block.__name__:12} {name:8}", *cells, sep="  ", flush=True)
                (seconds, memory), last = costs[-2:]
                linear &= last[0] < 25 * max(seconds, 0.03) and last[1] < 25 * memory
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main())
