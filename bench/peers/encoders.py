"""Holds qrt's plans of the transformers, made with no options, to ONNX Runtime's fp32."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cache
import report
import sentences
from peers import onnx_session
from processes import ContenderError, command, isolated, progress
from suite import SUITE, Floats, Model, existing_path, read_list

Sample = dict[str, NDArray[Any]]  # A batch of one, by input name.

FP32_SAMPLES = 16
FP32_DB = 60
COSINE, AGREEMENT, TOP1_LOSS = 0.99, 0.98, 0.01


@dataclass(frozen=True)
class Figure:
    model: str
    measure: str
    value: float
    least: float | None = None  # That it must reach.

    @property
    def missed(self) -> bool:
        return self.least is not None and not self.value >= self.least

    def row(self) -> dict[str, str]:
        goal = "" if self.least is None else f"{self.least:g}{', MISSED' * self.missed}"
        cells = (self.model, self.measure, f"{self.value:.4f}", goal)
        return dict(zip(("Model", "Measure", "Value", "At least"), cells, strict=True))


def read_samples(files: list[Path]) -> list[Sample]:
    """From an .npz for each sentence, or one .npy of photographs."""
    if files[0].suffix == ".npz":
        return [dict(np.load(file)) for file in files]
    return [{"pixel_values": image[None]} for image in np.load(files[0], mmap_mode="r")]


def write_reference(model: Path, files: list[Path], output: Path) -> None:
    session = onnx_session(model, 1)
    feeds = ({name: np.array(x) for name, x in sample.items()} for sample in read_samples(files))
    with cache.completing(output) as unfinished:
        np.savez(unfinished, *(session.run(None, feed)[0][0] for feed in feeds))


def reference_outputs(model: Model, files: list[Path], folder: Path) -> list[Floats]:
    path = folder / "cache" / f"reference-{cache.digest([model.path(folder), *files], '')}.npz"
    if not path.exists():
        progress(f"{model.name}: ONNX Runtime")
        isolated(write_reference, model.path(folder), files, path)
    return list(np.load(path).values())


def plan_outputs(qrt: Path, plan: Path, samples: list[Sample]) -> list[Floats]:
    """Runs the samples of each shape together."""
    groups = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[next(iter(sample.values())).shape].append(index)
    found: dict[int, Floats] = {}
    for group in groups.values():
        stacked = {name: np.concatenate([samples[i][name] for i in group]) for name in samples[0]}
        with tempfile.TemporaryDirectory() as scratch:
            inputs, outputs = Path(scratch, "inputs.npz"), Path(scratch, "outputs.npz")
            np.savez(inputs, allow_pickle=False, **stacked)
            command(qrt, "run", plan, "--input", inputs, "--output", outputs)
            found |= zip(group, next(iter(np.load(outputs).values())), strict=True)
    return [found[index] for index in range(len(samples))]


def sqnr_db(found: list[Floats], reference: list[Floats]) -> float:
    signal = sum(np.square(exact, dtype=np.float64).sum() for exact in reference)
    pairs = zip(found, reference, strict=True)
    noise = sum(np.square(x - exact, dtype=np.float64).sum() for x, exact in pairs)
    return float(10 * np.log10(signal / noise))


def embeddings(vectors: list[Floats], samples: list[Sample]) -> Floats:
    """The mean of each sentence's own tokens, at length 1."""
    pairs = zip(vectors, samples, strict=True)
    sums = np.stack([x[sample["attention_mask"][0] == 1].sum(axis=0) for x, sample in pairs])
    unit: Floats = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return unit


def judge(model: Model, options: argparse.Namespace, plan: Path) -> list[Figure]:
    source, qrt = model.path(options.folder), options.bin / "qrt"
    photographs, labels = read_list(options.eval)
    if model.tokens:
        files = sorted(sentences.folder_of(source, "evaluate").glob("*.npz"))
    else:
        files = [cache.tensors(options.folder, model, photographs)]
    samples, reference = read_samples(files), reference_outputs(model, files, options.folder)
    if options.peers_only:
        return []

    progress(f"{model.name}: fp32")
    command(qrt, "compile", source, "--precision", "fp32", "-o", plan)
    fp32_db = sqnr_db(plan_outputs(qrt, plan, samples[:FP32_SAMPLES]), reference[:FP32_SAMPLES])
    progress(f"{model.name}: int8")
    start = time.perf_counter()
    command(qrt, "compile", source, *report.calibration_flags(model, options), "-o", plan)
    seconds = time.perf_counter() - start
    found = plan_outputs(qrt, plan, samples)

    figure = partial(Figure, model.name)
    figures = [
        figure("fp32 SQNR, dB", fp32_db, FP32_DB),
        figure("int8 SQNR, dB", sqnr_db(found, reference)),
        figure("Compile, s", seconds),
        figure("Plan / model", plan.stat().st_size / source.stat().st_size),
    ]
    if reference[0].ndim == 2:
        cosines = (embeddings(found, samples) * embeddings(reference, samples)).sum(axis=1)
        mean, least = float(cosines.mean()), float(cosines.min())
        return [*figures, figure("Mean cosine", mean, COSINE), figure("Least cosine", least)]
    guesses, expected = np.argmax(found, axis=1), np.argmax(reference, axis=1)
    agreement = float((guesses == expected).mean())
    if model.tokens:
        return [*figures, figure("Agreement", agreement, AGREEMENT)]
    top1, fp32_top1 = (float((classes == labels).mean()) for classes in (guesses, expected))
    return [
        *figures,
        figure("Agreement", agreement),
        figure("fp32 top-1", fp32_top1),
        figure("Top-1", top1, round(fp32_top1 - TOP1_LOSS, 9)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    report.add_common_arguments(parser, [model for model in SUITE.values() if model.heads])
    parser.add_argument(
        "--eval", type=existing_path, required=True, help="list of labelled photographs to score"
    )
    parser.add_argument("--plans", type=Path, metavar="DIR", help="keep the int8 plans here")
    options = report.parse_arguments(parser, ("qrt",))
    if others := [model.name for model in options.models if not model.heads]:
        parser.error(f"{others[0]} is no transformer; accuracy.py scores it")

    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        plans: Path = options.plans or Path(scratch)
        plans.mkdir(parents=True, exist_ok=True)
        for model in options.models:
            try:
                figures += judge(model, options, plans / f"{model.name}.qplan")
            except ContenderError as error:
                raise SystemExit(f"{model.name} {error}") from None
    report.print_table([figure.row() for figure in figures])
    report.finish({"figures": [asdict(figure) for figure in figures]}, options.json)
    return int(any(figure.missed for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
