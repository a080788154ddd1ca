"""Turns two small pretrained models in other forms into fp32 ONNX that ends in logits."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter

from suite import Floats

OPSET = 17


def widen_onnx(path: Path) -> onnx.ModelProto:
    """An fp16 classifier as fp32, in an opset that can hold per-channel scales."""
    model = onnx.load(path)
    graph = model.graph
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]
    if graph.node[-1].op_type == "Softmax":
        graph.output[0].name = graph.node.pop().input[0]

    model = version_converter.convert_version(model, OPSET)
    model.ir_version = helper.find_min_ir_version_for(model.opset_import)
    # Old files list their weights as inputs, which stops a runtime from treating them as constant.
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in weights]:
        model.graph.input.remove(value)
    return model


class KerasChain:
    """Builds a channels-first graph from a Keras model whose layers follow one another."""

    def __init__(self, weights: h5py.Group) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.last = "image"
        self.pads = [0, 0, 0, 0]  # From a ZeroPadding2D, for the convolution that follows it.

    def weight(self, layer: str, name: str) -> Floats:
        return np.asarray(self.weights[f"{layer}/{layer}/{name}:0"], np.float32)

    def emit(self, op: str, name: str, constants: dict[str, Floats], **attributes: Any) -> None:
        tensors = [numpy_helper.from_array(v, f"{name}.{key}") for key, v in constants.items()]
        inputs = [self.last, *(tensor.name for tensor in tensors)]
        self.constants += tensors
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.last = name

    def convolution(self, config: dict[str, Any], kernel: Floats, groups: int) -> None:
        name = config["name"]
        constants = {"kernel": kernel}
        if config["use_bias"]:
            constants["bias"] = self.weight(name, "bias")
        padding = {"auto_pad": "SAME_UPPER"} if config["padding"] == "same" else {"pads": self.pads}
        geometry = {"kernel_shape": config["kernel_size"], "strides": config["strides"]}
        self.emit("Conv", name, constants, group=groups, **geometry, **padding)
        self.pads = [0, 0, 0, 0]

    def add(self, kind: str, config: dict[str, Any]) -> None:
        name = config["name"]
        match kind:
            case "Conv2D":
                self.convolution(config, self.weight(name, "kernel").transpose(3, 2, 0, 1), 1)
            case "DepthwiseConv2D" if config["depth_multiplier"] == 1:
                kernel = self.weight(name, "depthwise_kernel").transpose(2, 3, 0, 1)
                self.convolution(config, kernel, len(kernel))
            case "ZeroPadding2D":
                (top, bottom), (left, right) = config["padding"]
                self.pads = [top, left, bottom, right]
            case "BatchNormalization":
                keys = ("gamma", "beta", "moving_mean", "moving_variance")
                constants = {key: self.weight(name, key) for key in keys}
                self.emit("BatchNormalization", name, constants, epsilon=config["epsilon"])
            case "ReLU":
                limits = {"min": 0, "max": config["max_value"]}
                self.emit("Clip", name, {k: np.array(v, np.float32) for k, v in limits.items()})
            case "GlobalAveragePooling2D":
                self.emit("GlobalAveragePool", name, {})
            case "Reshape" if len(config["target_shape"]) == 1:
                self.emit("Flatten", name, {})
            case _:
                raise SystemExit(f"layer '{name}': this {kind} is not one of MobileNetV1's")


def keras_mobilenet(path: Path) -> onnx.ModelProto:
    with h5py.File(path) as file:
        first, *layers, _softmax = json.loads(file.attrs["model_config"])["config"]["layers"]
        chain = KerasChain(file["model_weights"])
        for layer in layers:
            chain.add(layer["class_name"], layer["config"])
    _, height, width, channels = first["config"]["batch_input_shape"]
    classes = layers[-1]["config"]["target_shape"]
    graph = helper.make_graph(
        chain.nodes,
        path.stem,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, channels, height, width])],
        [helper.make_tensor_value_info(chain.last, TensorProto.FLOAT, [1, *classes])],
        chain.constants,
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
