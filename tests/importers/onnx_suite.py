"""Runs the operator tests of the installed onnx package through qrt, in fp32.

    python onnx_suite.py BUILD/bin/qrt [-v] [--export] [PATTERN]

Every input after the first is stored in the model. Only cases whose inputs and outputs are f32, u8,
s8, i32, i64 or bool count. Fails if any is wrong or crashes; -v lists those that are refused.
--export also writes each back to ONNX, and runs that in ONNX Runtime.
"""

import collections
import fnmatch
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx_exports import judge_export, run_onnx_runtime

T = onnx.TensorProto
TYPES = {T.FLOAT, T.UINT8, T.INT8, T.INT32, T.INT64, T.BOOL}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, T) else np.asarray(value)


def matches(expected, found, case):
    if expected.shape != found.shape or expected.dtype != found.dtype:
        return False
    if expected.dtype != np.float32:
        return np.array_equal(expected, found)
    return np.allclose(found, expected, case.rtol, max(case.atol, 1e-6), equal_nan=True)


def judge(qrt, case, folder):
    """Returns the verdict and its reason."""
    inputs, outputs = ([as_array(value) for value in side] for side in case.data_sets[0])
    graph = case.model.graph
    for port, array in zip(graph.input[1:], inputs[1:], strict=True):
        graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
    model, plan, given, result = (folder / name for name in ("m.onnx", "p", "i.npz", "o.npz"))
    onnx.save(case.model, model)
    np.savez(
        given, **{port.name: array for port, array in zip(graph.input[:1], inputs, strict=False)}
    )
    first = inputs[0].shape if inputs else ()
    shape = ["--shape", f"{graph.input[0].name}={'x'.join(map(str, first))}"] if first else []
    export = ["--export", folder / "e.onnx"] if "--export" in sys.argv else []
    for command in (
        [
            "compile",
            model,
            "-o",
            plan,
            "--precision",
            "fp32",
            *export,
            *(shape if all(first) else []),
        ],
        [
            "run",
            plan,
            *(["--input", given] if inputs else []),
            "--output",
            result,
            "--threads",
            "1",
        ],
    ):
        done = subprocess.run([qrt, *command], capture_output=True, text=True, check=False)
        if done.returncode:
            refused = done.returncode in (1, 2) and done.stderr
            return "refused" if refused else "crashed", " ".join(done.stderr.split())
    with np.load(result) as found:
        for port, expected in zip(graph.output, outputs, strict=True):
            if not matches(expected, found[port.name], case):
                return "wrong", port.name
        if export:
            return judge_export(run_onnx_runtime, export[1], np.load(given), found, "fp32")
    return "passed", ""


def main():
    qrt, *pattern = (argument for argument in sys.argv[1:] if argument[0] != "-")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            ports = [*case.model.graph.input, *case.model.graph.output]
            if any(port.type.tensor_type.elem_type not in TYPES for port in ports):
                continue
            if pattern and not fnmatch.fnmatch(case.name, pattern[0]):
                continue
            verdict, reason = judge(qrt, case, Path(folder))
            counts[verdict] += 1
            if verdict in ("wrong", "crashed") or (verdict == "refused" and "-v" in sys.argv):
                print(verdict, case.name, reason)
    print(f"onnx {onnx.__version__}: {dict(counts)}; {counts['passed'] / counts.total():.1%} pass")
    return bool(counts["wrong"] or counts["crashed"])


if __name__ == "__main__":
    sys.exit(main())
