"""Exports each fixture to ONNX, in fp32 and int8, and holds ONNX Runtime to the plan's outputs.

    python onnx_exports.py BUILD/bin/qrt [--openvino] [PATTERN]

Each export must also pass the ONNX checker. --openvino runs them there instead. PATTERN is a glob
such as 'keras/*'. Fails if any is wrong; refusals are only listed.
"""

import collections
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

FIXTURES = Path(__file__).parents[1] / "fixtures"
LEAST_DB = {"fp32": 70, "int8": 25}


def run_onnx_runtime(path, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def run_openvino(path, inputs):
    import openvino

    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    return openvino.Core().compile_model(path, "CPU", config)(inputs).to_tuple()


def difference(expected, found, precision):
    """Says what is wrong, if anything. In int8, indices and counts may differ."""
    exact = expected.dtype in (np.int32, np.int64, np.bool_)
    if exact and precision == "int8":
        return ""
    if expected.shape != found.shape or expected.dtype != found.dtype:
        return f"is {found.dtype} {found.shape}, not {expected.dtype} {expected.shape}"
    if np.array_equal(expected, found, equal_nan=True):
        return ""
    signal = np.square(expected, dtype=np.float64).sum()
    sqnr = 10 * np.log10(signal / np.square(expected.astype(np.float64) - found).sum())
    return "" if sqnr >= LEAST_DB[precision] and not exact else f"has {sqnr:.1f} dB"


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


def judge(qrt, run, path, precision, folder):
    with np.load(path) as fixture:
        texts = {
            key: fixture[key].tobytes().decode()
            for key in ("model", "options", "refusal")
            if key in fixture
        }
        inputs = {key[3:]: fixture[key] for key in fixture if key.startswith("in:")}
    if "refusal" in texts or "/" in texts["model"]:
        return "skipped", ""
    export, plan, given, result = (folder / name for name in ("m.onnx", "p", "i/0.npz", "o.npz"))
    given.parent.mkdir(exist_ok=True)
    np.savez(given, **inputs)
    flags = ["--precision", "fp32"] if precision == "fp32" else ["--data", given.parent]
    flags += texts.get("options", "").split()
    for command in (
        ["compile", path.with_name(texts["model"]), "-o", plan, "--export", export, *flags],
        ["run", plan, "--input", given, "--output", result],
    ):
        done = subprocess.run(
            [qrt, *command, "--threads", "1"], capture_output=True, text=True, check=False
        )
        if done.returncode:
            return "refused" if done.returncode == 1 else "wrong", done.stderr.strip()
    with np.load(result) as outputs:
        return judge_export(run, export, inputs, outputs, precision)


def main():
    qrt, *pattern = (argument for argument in sys.argv[1:] if argument != "--openvino")
    run = run_openvino if "--openvino" in sys.argv else run_onnx_runtime
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(FIXTURES.glob(f"{pattern[0] if pattern else '*/*'}.npz")):
            for precision in LEAST_DB if "model" in np.load(path) else ():
                verdict, reason = judge(qrt, run, path, precision, Path(folder))
                counts[verdict] += 1
                if reason:
                    print(verdict, path.relative_to(FIXTURES), precision, reason, flush=True)
    print(dict(counts))
    return bool(counts["wrong"])


if __name__ == "__main__":
    sys.exit(main())
