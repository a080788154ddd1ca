"""Holds a plan's detections to TensorFlow's in fp32, and races it against OpenVINO with NNCF."""

import argparse
import itertools
import json
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any

import nncf
import numpy as np
import openvino
import tensorflow as tf
from PIL import Image

from collages import overlaps

SHAPE = [1, 512, 512, 3]
LEVELS = 5
CONFIDENT = 0.5
LEAST_IOU = 0.8
PEER_SAMPLES = 2  # Its speed does not depend on its ranges.
ROUNDS, RUNS = 5, 15


def read_pictures(folder: Path, count: int | None = None) -> list[Any]:
    return [np.array(Image.open(path))[None] for path in sorted(folder.glob("*.jpg"))[:count]]


def read_model(folder: Path) -> Any:
    model = openvino.Core().read_model(folder / "d0.xml")
    model.reshape(SHAPE)
    return model


def network_alone(model: Any) -> Any:
    """From u8 pixels to the two heads. OpenVINO takes many seconds over the top-k after them."""
    last_if = [node for node in model.get_ordered_ops() if node.get_type_name() == "If"][-1]
    branch = last_if.get_function(0).clone()
    joins = [node for node in branch.get_ordered_ops() if node.get_type_name() == "Concat"]
    heads = [node for node in joins if node.get_input_size() == LEVELS]
    if len(heads) != 2:
        raise SystemExit(f"expected two heads that join {LEVELS} levels, found {len(heads)}")
    processor = openvino.preprocess.PrePostProcessor(openvino.Model(heads, branch.get_parameters()))
    processor.input().tensor().set_element_type(openvino.Type.u8)
    return processor.build()


def load(model: Any, threads: int, precision: str) -> Any:
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
    compiled = openvino.compile_model(model, "CPU", settings | {"PERFORMANCE_HINT": "LATENCY"})
    return compiled.create_infer_request()


def count_detections(folder: Path, plan: Path) -> None:
    """A detection is found again if the plan has one of its class there, at any score."""
    results = folder / "detections.npz"
    subprocess.run(
        ["qrt", "run", plan, "--input", folder / "test", "--output", results], check=True
    )
    pictures = read_pictures(folder / "test")
    found = {key: x.reshape(len(pictures), 100, -1) for key, x in np.load(results).items()}
    model = tf.saved_model.load(str(folder / "saved_model"))
    confident = again = still_confident = 0
    for index, picture in enumerate(pictures):
        outputs = model.signatures["serving_default"](tf.constant(picture))
        exact = {key: x.numpy() for key, x in outputs.items()}
        chosen = exact["scores"][0] >= CONFIDENT
        boxes, scores, classes = (found[key][index] for key in ("boxes", "scores", "classes"))
        matches = overlaps(exact["boxes"][0, chosen], boxes) >= LEAST_IOU
        matches &= exact["classes"][0, chosen, None] == classes.T
        confident += chosen.sum()
        again += matches.any(1).sum()
        still_confident += (matches & (scores.T >= CONFIDENT)).any(1).sum()
    print(f"{confident} confident detections in fp32")
    print(
        f"found again: {again / confident:.2%}; as confidently: {still_confident / confident:.2%}"
    )


def quantize(folder: Path, preset: str) -> Path:
    path = folder / f"nncf-{preset}.xml"
    if not path.exists():
        samples = nncf.Dataset(read_pictures(folder / "calibration", PEER_SAMPLES))
        model = nncf.quantize(
            network_alone(read_model(folder)),
            samples,
            preset=nncf.QuantizationPreset(preset),
            subset_size=PEER_SAMPLES,
            advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=True),
        )
        openvino.save_model(model, path, compress_to_fp16=False)
    return path


def time_openvino(request: Any) -> float:
    times = []
    for _ in range(3 + RUNS):
        start = time.perf_counter()
        request.infer(share_outputs=True)
        times.append(1000 * (time.perf_counter() - start))
    return median(times[3:])


def time_qrt(plan: Path, picture: Path, threads: int) -> float:
    flags = ["--data", picture, "--threads", threads, "--runs", RUNS, "--json"]
    output = subprocess.run(["qbench", plan, *map(str, flags)], capture_output=True, check=True)
    return float(json.loads(output.stdout)["p50_ms"])


def race(folder: Path, plan: Path, threads: int) -> None:
    picture = openvino.Tensor(read_pictures(folder / "test", 1)[0])
    capabilities = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    precisions = ("f32", "bf16") if "BF16" in capabilities else ("f32",)
    requests = {}
    for preset, precision in itertools.product(("performance", "mixed"), precisions):
        request = load(quantize(folder, preset), threads, precision)
        request.set_input_tensor(picture)
        requests[f"OpenVINO, {preset}, the rest in {precision}"] = request
    rounds = [
        {name: time_openvino(request) for name, request in requests.items()}
        | {"qrt": time_qrt(plan, folder / "test" / "000.jpg", threads)}
        for _ in range(ROUNDS)
    ]
    medians = {name: median(times[name] for times in rounds) for name in rounds[0]}
    for name, milliseconds in medians.items():
        print(f"{name}: {milliseconds:.1f} ms")
    print(f"qrt is {min(medians[name] for name in requests) / medians['qrt']:.2f}x as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("detections", "speed"))
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.task == "detections":
        count_detections(arguments.folder, arguments.folder / "d0.qplan")
    else:
        race(arguments.folder, arguments.folder / "d0.qplan", arguments.threads)


if __name__ == "__main__":
    main()
