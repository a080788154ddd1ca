"""Exports each fixture to ONNX, in fp32 and int8, and holds ONNX Runtime to the plan's outputs.

    python onnx_exports.py BUILD/bin/qrt [--openvino] [PATTERN]

Each export must also pass the ONNX checker. --openvino runs them there instead. PATTERN is a glob
such as 'keras/*'. Fails if any is wrong; refusals are only listed.
"""

import sys
from functools import partial

import onnx
from fixture_exports import difference, judge_fixtures


def run_onnx_runtime(path, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def run_openvino(path, inputs):
    import openvino

    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    return openvino.Core().compile_model(path, "CPU", config)(inputs).to_tuple()


def judge_export(run, path, inputs, outputs, precision):
    """Returns the verdict and its reason. `outputs` are by name."""
    try:
        onnx.checker.check_model(path, full_check=True)
        graph = onnx.load(path).graph
        types = {
            p.name: onnx.helper.tensor_dtype_to_np_dtype(p.type.tensor_type.elem_type)
            for p in graph.input
        }
        if any(node.op_type == "QuantizeLinear" for node in graph.node):
            precision = "int8"  # A model's own roundings have ties too.
        found = run(path, {name: inputs[name].astype(dtype) for name, dtype in types.items()})
    except Exception as error:
        return "wrong", " ".join(str(error).split())[-300:]
    for port, array in zip(graph.output, found, strict=True):
        if fault := difference(outputs[port.name], array, precision):
            return "wrong", f"'{port.name}' {fault}"
    return "passed", ""


def main():
    qrt, *pattern = (argument for argument in sys.argv[1:] if argument != "--openvino")
    run = run_openvino if "--openvino" in sys.argv else run_onnx_runtime
    return judge_fixtures(qrt, "m.onnx", partial(judge_export, run), *pattern)


if __name__ == "__main__":
    sys.exit(main())
