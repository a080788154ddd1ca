"""Races qrt against ONNX Runtime and OpenVINO at batch 1, in alternating rounds."""

import argparse
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

import cache
import report
from peers import (
    OnnxRuntime,
    OnnxRuntimeFloat,
    OnnxRuntimeTransformer,
    OpenVino,
    Setting,
    setting_folder,
)
from processes import command, isolated, noting_failure, progress
from suite import SUITE, Model, batches, has_random_weights, load_tensors, read_list

QRT = "qrt"
BASELINE = "fp32 baseline"
RIVALS = (OnnxRuntime.peer, OpenVino.peer)
CONTENDERS = (QRT, *RIVALS, BASELINE, OnnxRuntimeFloat.peer)

PEER_SAMPLES = 10  # A peer's speed does not depend on its ranges.
WARM_UP_RUNS = 5

# Each ratio is the fastest of some contenders' times, over one contender's.
RATIOS = {
    "qrt vs faster peer": (RIVALS, QRT),
    "qrt vs baseline": ((BASELINE,), QRT),
    "baseline vs ONNX Runtime fp32": ((OnnxRuntimeFloat.peer,), BASELINE),
}

Lap = Callable[[], dict[str, float]]  # Times one round, and returns median ms by contender.


@dataclass
class Result:
    model: str
    random_weights: bool
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    median_ms: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    trials_ms: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    plan: dict[str, Any] = field(default_factory=dict)

    def summarize(self) -> None:
        times = {name: median(rounds) for name, rounds in self.rounds_ms.items()}
        self.median_ms = {name: ms for name, ms in times.items() if name not in self.failures}
        for title, (others, subject) in RATIOS.items():
            finished = [self.median_ms[name] for name in others if name in self.median_ms]
            if finished and subject in self.median_ms:
                self.ratios[title] = min(finished) / self.median_ms[subject]


def candidates(model: Model) -> list[list[Setting]]:
    """Each peer runs the rounds with whichever of its settings wins a trial on this CPU."""
    forms = ("QDQ", "QOperator")
    onnx_runtime: list[Setting]
    if model.heads:
        family = "bert" if model.tokens else "vit"
        onnx_runtime = [
            OnnxRuntimeTransformer(family, model.heads, model.width, dynamic)
            for dynamic in (True, False)
        ]
        onnx_runtime.append(OnnxRuntime())
    else:
        onnx_runtime = [OnnxRuntime(form=f, activations=a) for f in forms for a in ("u8", "s8")]
    openvino: list[Setting] = [
        OpenVino(preset, transformer=model.heads > 0) for preset in ("performance", "mixed")
    ]
    return [onnx_runtime, openvino, [OnnxRuntimeFloat()]]


def prepare_peer(setting: Setting, model: Path, samples: Path, folder: Path) -> Path:
    return setting.prepare(model, load_tensors(samples), setting_folder(setting, folder))


def time_peer(setting: Setting, path: Path, samples: Path, threads: int, runs: int) -> list[float]:
    infer = setting.load(path, threads)
    batch = [np.array(array) for array in batches(load_tensors(samples))[0]]
    milliseconds = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        infer(batch)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds[WARM_UP_RUNS:]


def peer_lap(peer: str, timing: Callable[[int], list[float]], runs: int) -> Lap:
    return lambda: {peer: median(timing(runs))}


def enter_peers(
    model: Model, samples: Path, options: argparse.Namespace, result: Result
) -> dict[str, Lap]:
    folder = cache.calibrated_folder(options.folder, model, samples)
    entered = {}
    for settings in candidates(model):
        peer = settings[0].peer
        laps: dict[str, Lap] = {}
        for setting in settings:
            progress(f"{model.name}: trying {setting.name}")
            with noting_failure(model.name, setting.name, result.failures):
                path = isolated(prepare_peer, setting, model.path(options.folder), samples, folder)
                timing = partial(isolated, time_peer, setting, path, samples, options.threads)
                # The minimum, so that a slow spell cannot cost a peer its best setting.
                result.trials_ms[setting.name] = min(timing(options.trial_runs))
                laps[setting.name] = peer_lap(peer, timing, options.runs)
        if laps:
            result.settings[peer] = min(laps, key=result.trials_ms.__getitem__)
            entered[peer] = laps[result.settings[peer]]
        else:
            result.failures[peer] = result.failures[settings[0].name]
    return entered


def weight_bound_shares(steps: list[dict[str, Any]]) -> dict[int, float]:
    """The share of the convolutions' multiply-adds at each bound G, where 0 is unbounded."""
    macs: Counter[int] = Counter()
    for step in steps:
        if "weight_bound" in step:
            macs[step["weight_bound"]] += step["macs"]
    return {bound: count / macs.total() for bound, count in sorted(macs.items())}


def enter_qrt(
    model: Model, samples: Path, options: argparse.Namespace, result: Result, plan: Path
) -> Lap:
    source, qrt = model.path(options.folder), options.bin / "qrt"
    if not plan.exists():
        progress(f"{model.name}: compiling")
        command(qrt, "compile", source, *report.calibration_flags(model, options), "-o", plan)
    facts = command(qrt, "inspect", plan)
    result.plan = {
        "int8_mac_share": facts["int8_mac_share"],
        "arena_bytes": facts["arena_bytes"],
        "size_share": plan.stat().st_size / source.stat().st_size,
        "weight_bound_shares": weight_bound_shares(facts["steps"]),
    }

    def lap() -> dict[str, float]:
        flags = ["--threads", options.threads, "--runs", options.runs]
        # A text model's plan serves every length, and the samples choose one.
        flags += ["--data", samples] if model.tokens else []
        flags += [] if model.heads else ["--baseline", source]
        times = command(options.bin / "qbench", plan, *flags)
        result.settings[QRT] = times["isa"]
        return {QRT: times["p50_ms"]} | ({} if model.heads else {BASELINE: times["fp32_p50_ms"]})

    return lap


def race(model: Model, tokens: int, options: argparse.Namespace, plans: Path) -> Result:
    """`tokens` is 0 for a model of images."""
    if tokens:
        samples = cache.token_tensors(options.folder, model, PEER_SAMPLES, tokens)
    else:
        samples = cache.tensors(options.folder, model, read_list(options.data)[0][:PEER_SAMPLES])
    title = f"{model.name}, {tokens} tokens" if tokens else model.name
    result = Result(title, has_random_weights(model.path(options.folder)))
    laps = {}
    if not options.peers_only:
        with noting_failure(model.name, QRT, result.failures):
            laps[QRT] = enter_qrt(model, samples, options, result, plans / f"{model.name}.qplan")
    laps |= enter_peers(model, samples, options, result)

    for number in range(options.rounds):
        progress(f"{model.name}: round {number + 1} of {options.rounds}")
        running = [name for name in laps if name not in result.failures]
        # Reversing every other round cancels a steady drift in the machine's speed.
        for name in reversed(running) if number % 2 else running:
            with noting_failure(model.name, name, result.failures):
                for contender, ms in laps[name]().items():
                    result.rounds_ms.setdefault(contender, []).append(ms)
    result.summarize()
    return result


def geometric_means(results: list[Result]) -> dict[str, float]:
    """Of the ratios that every model has: a mean of the models that finished would flatter."""
    columns = defaultdict(list)
    for result in results:
        for title, ratio in result.ratios.items():
            columns[title].append(ratio)
    return {title: geometric_mean(v) for title, v in columns.items() if len(v) == len(results)}


def ratio_cells(ratios: dict[str, float]) -> dict[str, str]:
    return {title: f"{ratios[title]:.2f}x" if title in ratios else "" for title in RATIOS}


def time_row(result: Result) -> dict[str, str]:
    cells = result.failures | {name: f"{ms:.2f}" for name, ms in result.median_ms.items()}
    times = {name: cells.get(name, "") for name in CONTENDERS}
    return {"Model": result.model} | times | ratio_cells(result.ratios)


def detail_row(result: Result) -> dict[str, str]:
    row = {"Model": result.model, "Weights": "random" if result.random_weights else "pretrained"}
    if plan := result.plan:
        bounds = plan["weight_bound_shares"].items()
        row |= {
            "MACs in int8": f"{plan['int8_mac_share']:.1%}",
            "G (share of MACs)": ", ".join(f"{g or 'none'}: {share:.0%}" for g, share in bounds),
            "Arena": f"{plan['arena_bytes'] / 1e6:.2f} MB",
            "Plan / model": f"{plan['size_share']:.1%}",
        }
    return row | {name: result.settings.get(name, "") for name in (QRT, *RIVALS)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    report.add_common_arguments(parser, [model for model in SUITE.values() if model.raced])
    for flag, default, meaning in (
        ("--threads", 1, "threads for every contender"),
        ("--rounds", 5, "rounds per model"),
        ("--runs", 30, "timed runs per contender and round"),
        ("--trial-runs", 15, "timed runs per setting, when choosing a peer's fastest"),
    ):
        parser.add_argument(
            flag, type=report.positive, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    parser.add_argument(
        "--plans", type=Path, metavar="DIR", help="keep qrt's plans here, and use those that exist"
    )
    options = report.parse_arguments(parser, ("qrt", "qbench"))
    read_list(options.data)

    with tempfile.TemporaryDirectory() as scratch:
        plans: Path = options.plans or Path(scratch)
        plans.mkdir(parents=True, exist_ok=True)
        results = [
            race(model, tokens, options, plans)
            for model in options.models
            for tokens in model.tokens or [0]
        ]
    means = geometric_means(results)

    counts = {"threads": options.threads, "rounds": options.rounds, "runs": options.runs}
    print("Median ms at batch 1. Above 1x, the first named is faster.")
    print(", ".join(f"{name} {count}" for name, count in counts.items()), end="\n\n")
    report.print_table([*map(time_row, results), {"Model": "Geometric mean"} | ratio_cells(means)])
    report.print_table([detail_row(result) for result in results])
    models = [asdict(result) for result in results]
    report.finish({**counts, "models": models, "geometric_means": means}, options.json)
    return int(any(QRT in result.failures for result in results))


if __name__ == "__main__":
    sys.exit(main())
