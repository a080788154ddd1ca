"""Exports each fixture to TFLite, and holds LiteRT's kernels to what qrt makes of the same file.

    python tflite_exports.py BUILD/bin/qrt [PATTERN]

PATTERN is a glob such as 'keras/*'. Fails if any is wrong; refusals are only listed. Whether the
file is the model is for test_tflite_export.c to say.
"""

import collections
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

FIXTURES = Path(__file__).parents[1] / "fixtures"
KERNELS = ("AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF")
# The kernels round ties differently, and later ops magnify that.
MOST_MEAN_STEPS = 4


def run_qrt(qrt, *words):
    return subprocess.run(
        [qrt, *words, "--threads", "1"], capture_output=True, text=True, check=False
    )


def load(path, kernels):
    resolver = OpResolverType[kernels]
    interpreter = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    return interpreter


def make_inputs(interpreter):
    """Indices are all 0, which every table has."""
    random = np.random.default_rng(0)
    return {
        port["name"]: random.normal(0, 35 * (port["dtype"] == np.int8), port["shape"])
        .clip(-128, 127)
        .astype(port["dtype"])
        for port in interpreter.get_input_details()
    }


def difference(qrt, export):
    """Says what is wrong, if anything."""
    plan, given, result = (export.with_name(name) for name in ("p", "i.npz", "o.npz"))
    interpreters = {kernels: load(export, kernels) for kernels in KERNELS}
    if any(tensor["dtype"] == np.float32 for tensor in interpreters["AUTO"].get_tensor_details()):
        return "it has a float tensor"
    inputs = make_inputs(interpreters["AUTO"])
    np.savez(given, **inputs)
    for words in (
        ("compile", export, "-o", plan),
        ("run", plan, "--input", given, "--output", result),
    ):
        if (done := run_qrt(qrt, *words)).returncode:
            return done.stderr.strip()
    with np.load(result) as expected:
        for kernels, interpreter in interpreters.items():
            for name, found in interpreter.get_signature_runner()(**inputs).items():
                steps = np.abs(found.astype(np.int64) - expected[name]).mean()
                if found.shape != expected[name].shape or steps > MOST_MEAN_STEPS:
                    return f"with {kernels}, '{name}' is {found.shape} and {steps:.1f} steps off"
    return ""


def judge(qrt, path, folder):
    export, data = folder / "m.tflite", folder / "data/0.npz"
    data.parent.mkdir(exist_ok=True)
    with np.load(path) as fixture:
        if "model" not in fixture or "refusal" in fixture or b"/" in fixture["model"].tobytes():
            return "skipped", ""
        model = path.with_name(fixture["model"].tobytes().decode())
        flags = fixture["options"].tobytes().decode().split() if "options" in fixture else []
        np.savez(data, **{key[3:]: fixture[key] for key in fixture if key.startswith("in:")})
    done = run_qrt(qrt, "compile", model, "--export", export, "--data", data.parent, *flags)
    if done.returncode:
        return "refused" if done.returncode == 1 else "wrong", done.stderr.strip()
    try:
        fault = difference(qrt, export)
    except (RuntimeError, ValueError) as error:
        fault = " ".join(str(error).split())
    return "wrong" if fault else "passed", fault


def main():
    qrt, *pattern = sys.argv[1:]
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(FIXTURES.glob(f"{pattern[0] if pattern else '*/*'}.npz")):
            verdict, reason = judge(qrt, path, Path(folder))
            counts[verdict] += 1
            if reason:
                print(verdict, path.relative_to(FIXTURES), reason, flush=True)
    print(dict(counts))
    return bool(counts["wrong"])


if __name__ == "__main__":
    sys.exit(main())
