"""Measures the EfficientAD example: its map beside fp32's, or its speed beside the peers'."""

import argparse
import tempfile
from collections import defaultdict
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

import cache
from entries import Entry, prepare, server_settings, take_turn
from peers import OnnxRuntimeFloat, usable_cpus
from processes import command, isolated, progress
from report import print_table
from suite import Floats, Model, existing_path

# The map's outer pixels come from padding, which any quantizer gets right.
BORDER = 20


def read_picture(path: Path) -> Floats:
    with Image.open(path) as picture:
        return np.ascontiguousarray(np.asarray(picture).transpose(2, 0, 1)[None] / 255, np.float32)


def fp32_map(model: Path, picture: Path, folder: Path) -> Floats:
    path = folder / f"{picture.stem}.npy"
    if not path.exists():
        with cache.completing(path) as unfinished:
            infer = OnnxRuntimeFloat().load(model, usable_cpus())
            np.save(unfinished, infer([read_picture(picture)]))
    return np.asarray(np.load(path)).squeeze()


def plan_map(programs: Path, plan: Path, picture: Path) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "map.npz"
        flags = "--input", picture, "--output", output, "--threads", 1
        command(programs / "qrt", "run", plan, *flags)
        with np.load(output) as arrays:
            return np.asarray(arrays["anomaly_map"]).squeeze()


def tflite_map(model: Path, picture: Path) -> Floats:
    from ai_edge_litert.interpreter import OpResolverType

    from litert import load, real_numbers

    interpreter = load(model, OpResolverType.AUTO)
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    pixels = read_picture(picture)
    pixels = pixels if source["shape"][1] == 3 else pixels.transpose(0, 2, 3, 1)
    scale, zero_point = source["quantization"]
    stored = (pixels / scale + zero_point).round().clip(-128, 127)
    interpreter.set_tensor(source["index"], stored.astype(np.int8))
    interpreter.invoke()
    return real_numbers(result, interpreter.get_tensor(result["index"])).squeeze()


def compare(options: argparse.Namespace, model: Path, folder: Path) -> None:
    def row(name: str, exact: Floats, found: Floats) -> dict[str, str]:
        exact, found = (x[..., BORDER:-BORDER, BORDER:-BORDER].ravel() for x in (exact, found))
        return {
            "picture": name,
            "correlation": f"{np.corrcoef(exact, found)[0, 1]:.4f}",
            "peak in fp32": f"{exact.max():.3f}",
            "peak in int8": f"{found.max():.3f}",
        }

    is_tflite = options.plan.suffix == ".tflite"
    run = (
        partial(tflite_map, options.plan)
        if is_tflite
        else partial(plan_map, options.bin, options.plan)
    )
    pictures = sorted((options.folder / "test").glob("*.png"))
    exact = np.stack([fp32_map(model, picture, folder) for picture in pictures])
    found = np.stack([run(picture) for picture in pictures])
    rows = map(row, (picture.stem for picture in pictures), exact, found)
    print_table([*rows, row("all", exact, found)])


def race(options: argparse.Namespace, model: Path, folder: Path) -> None:
    """The peers calibrate on one picture, as their speed does not depend on their ranges."""
    sample = folder / "sample.npy"
    np.save(sample, read_picture(min((options.folder / "calibration").iterdir())))
    flags = "--threads", options.threads, "--runs", options.runs, "--data", sample
    laps = [lambda: {"qrt": command(options.bin / "qbench", options.plan, *flags)["p50_ms"]}]

    def peer_lap(entry: Entry) -> dict[str, float]:
        return {entry.name: median(isolated(take_turn, entry, 0, options.runs))}

    onnx_runtime, openvino = server_settings(Model("efficientad", ""))
    for setting in (*onnx_runtime, *openvino):
        if any(fnmatch(setting.name, pattern) for pattern in options.settings.split(",")):
            progress(f"preparing {setting.name}")
            entry = Entry(setting, model, sample, folder, options.threads)
            isolated(prepare, entry)
            laps.append(partial(peer_lap, entry))

    rounds = defaultdict(list)
    for number in range(options.rounds):
        for lap in reversed(laps) if number % 2 else laps:
            for name, milliseconds in lap().items():
                progress(f"round {number + 1}: {name} {milliseconds:.0f} ms")
                rounds[name].append(milliseconds)
    times = {name: median(laps_ms) for name, laps_ms in rounds.items()}
    rows = [
        {"contender": name, "ms": f"{ms:.0f}", "against qrt": f"{ms / times['qrt']:.2f}x"}
        for name, ms in times.items()
    ]
    if rows:
        print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("compare", "race"))
    parser.add_argument("folder", type=existing_path, help="the folder that efficientad.py wrote")
    parser.add_argument("plan", type=existing_path, help="or, to compare, a .tflite file")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="of qrt and qbench")
    parser.add_argument("--settings", default="*", help="patterns for the peers' settings to race")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="0 only prepares the peers")
    parser.add_argument("--runs", type=int, default=10, help="in each round")
    options = parser.parse_args()
    model = options.folder / "model.onnx"
    folder = options.folder / "cache" / cache.digest([model], "")
    folder.mkdir(parents=True, exist_ok=True)
    (compare if options.action == "compare" else race)(options, model, folder)


if __name__ == "__main__":
    main()
