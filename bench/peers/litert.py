"""Compares qrt with LiteRT on TFLite files: their outputs on the same inputs, or their speed."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from PIL import Image

from suite import existing_path, read_list

Port = dict[str, Any]
Array = NDArray[Any]

ROUNDS = 5
RUNS = 100


def command(*words: object) -> Any:
    output = subprocess.run([*map(str, words), "--json"], check=True, stdout=subprocess.PIPE)
    return json.loads(output.stdout)


def load(model: Path, resolver: Any, threads: int = 1) -> Any:
    interpreter = Interpreter(
        str(model), num_threads=threads, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    return interpreter


def make_input(port: Port, photo: Path | None, random: np.random.Generator) -> Array:
    """An image input gets the photograph over the whole range of its type, or in -1..1."""
    shape, kind = tuple(port["shape"]), port["dtype"]
    first = len(shape) == 4 and shape[1] == 3
    *size, channels = (*shape[2:], 3) if first else shape[1:]
    if photo and len(size) == 2 and channels in (1, 3) and size[0] >= size[1] // 2 >= 16:
        with Image.open(photo) as file:
            image = file.convert("RGB" if channels == 3 else "L").resize((size[1], size[0]))
        pixels = np.asarray(image, np.float32)
        pixels = (pixels.transpose(2, 0, 1) if first else pixels).reshape(shape)
    else:
        pixels = random.normal(128, 24, shape).clip(0, 255)
    stored = pixels / 127.5 - 1 if kind == np.float32 else pixels + np.iinfo(kind).min
    return np.asarray(stored, kind)


def real_numbers(port: Port, stored: Array) -> Array:
    scale, zero_point = port["quantization"]
    return np.asarray((stored.astype(np.float64) - zero_point) * (scale or 1))


def compare(arguments: argparse.Namespace, model: Path, plan: Path) -> str:
    """Top-1 counts as the same if LiteRT's own result has a tie there."""
    interpreter = load(model, OpResolverType[arguments.kernels])
    random, ports = np.random.default_rng(0), interpreter.get_output_details()
    photos = read_list(arguments.data)[0] if arguments.data else []
    states = command(arguments.bin / "qrt", "inspect", plan)["inputs"]
    signals, noises, same = np.zeros(len(ports)), np.zeros(len(ports)), 0
    for sample in range(arguments.samples):
        inputs = {port["name"]: np.zeros((1, port["shape"][-1]), np.float32) for port in states}
        interpreter.reset_all_variables()
        if len(states) > len(interpreter.get_input_details()):  # Resource variables have no reset.
            interpreter = load(model, OpResolverType[arguments.kernels])
        for port in interpreter.get_input_details():
            inputs[port["name"]] = make_input(port, photos[sample] if photos else None, random)
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
        files = plan.with_name("in.npz"), plan.with_name("out.npz")
        np.savez(files[0], **inputs)  # type: ignore[arg-type]
        command(arguments.bin / "qrt", "run", plan, "--input", files[0], "--output", files[1])
        with np.load(files[1]) as outputs:
            for i, port in enumerate(ports):
                expected = real_numbers(port, interpreter.get_tensor(port["index"])).ravel()
                found = real_numbers(port, outputs[port["name"]]).ravel()
                signals[i] += np.sum(expected**2)
                noises[i] += np.sum((expected - found) ** 2)
                same += i == 0 and expected[found.argmax()] == expected.max()
    sqnr = min(10 * np.log10(signals / np.maximum(noises, 1e-20 * signals)))
    return f"{sqnr:.1f} dB, top-1 the same on {same} of {arguments.samples}"


def race(arguments: argparse.Namespace, model: Path, plan: Path) -> str:
    """LiteRT applies XNNPACK by default. A time is the median of the rounds' medians."""
    interpreter = load(model, OpResolverType.AUTO, arguments.threads)
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], make_input(port, None, np.random.default_rng(0)))

    def invoke() -> float:
        start = time.perf_counter()
        interpreter.invoke()
        return 1000 * (time.perf_counter() - start)

    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(statistics.median(invoke() for _ in range(RUNS)))
        options = ("--threads", arguments.threads, "--runs", RUNS)
        ours.append(command(arguments.bin / "qbench", plan, *options)["p50_ms"])
    litert, qrt = statistics.median(theirs), statistics.median(ours)
    return f"LiteRT {litert:.3f} ms, qrt {qrt:.3f} ms, {litert / qrt:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["compare", "race"])
    parser.add_argument("models", type=existing_path, nargs="+")
    parser.add_argument("--data", type=existing_path, help="a list of photographs; else noise")
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--kernels", choices=[kind.name for kind in OpResolverType], default="AUTO")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--bin", type=existing_path, default=Path("build/bin"))
    arguments = parser.parse_args()
    for model in arguments.models:
        tensors = Interpreter(str(model)).get_tensor_details()
        quantized = any(tensor["dtype"] in (np.int8, np.uint8) for tensor in tensors)
        with tempfile.TemporaryDirectory() as folder:
            plan = Path(folder, "model.qplan")
            options = ("-o", plan, "--precision", "int8" if quantized else "fp32")
            share = command(arguments.bin / "qrt", "compile", model, *options)["int8_mac_share"]
            result = (compare if arguments.task == "compare" else race)(arguments, model, plan)
        print(f"{model.name}: {share:.0%} in int8, {result}", flush=True)


if __name__ == "__main__":
    main()
