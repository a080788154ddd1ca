"""Exports each fixture, in fp32 and int8, for the scripts that run exports in their runtimes."""

import collections
import subprocess
import tempfile
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parents[1] / "fixtures"
LEAST_DB = {"fp32": 70, "int8": 25}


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


def judge(qrt, export, judge_export, path, precision):
    with np.load(path) as fixture:
        texts = {
            key: fixture[key].tobytes().decode()
            for key in ("model", "options", "refusal")
            if key in fixture
        }
        inputs = {key[3:]: fixture[key] for key in fixture if key.startswith("in:")}
    if "refusal" in texts or "/" in texts["model"]:
        return "skipped", ""
    plan, given, result = (export.parent / name for name in ("p", "i/0.npz", "o.npz"))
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
        return judge_export(export, inputs, outputs, precision)


def judge_fixtures(qrt, name, judge_export, pattern="*/*"):
    """`name` is what --export is given. Returns whether any export is wrong."""
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(FIXTURES.glob(f"{pattern}.npz")):
            for precision in LEAST_DB if "model" in np.load(path) else ():
                verdict, reason = judge(qrt, Path(folder) / name, judge_export, path, precision)
                counts[verdict] += 1
                if reason:
                    print(verdict, path.relative_to(FIXTURES), precision, reason, flush=True)
    print(dict(counts))
    return bool(counts["wrong"])
