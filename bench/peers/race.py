"""Races qrt against ONNX Runtime, OpenVINO, LiteRT and ncnn, in alternating rounds."""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import onnx

import cache
import report
from entries import LEAST_RUNS, Entry, candidates, forms_of, prepare, take_turn
from mobile import LiteRt, Ncnn
from peers import OnnxRuntime, OnnxRuntimeFloat, OpenVino
from processes import Child, command, noting_failure, progress
from suite import SUITE, Model, has_random_weights, read_list

QRT = "qrt"
BASELINE = "fp32 baseline"
RIVALS = (OnnxRuntime.peer, OpenVino.peer, LiteRt.peer, Ncnn.peer)
CONTENDERS = (QRT, *RIVALS, BASELINE, OnnxRuntimeFloat.peer)
LEAD = "qrt vs fastest peer"
MAX_BATCH = 64
HOPELESS = 8  # A setting that is this many times slower on one sample has no further trial.

# Each ratio is the fastest of some contenders' times, over one contender's.
RATIOS = {
    LEAD: (RIVALS, QRT),
    "qrt vs baseline": ((BASELINE,), QRT),
    "baseline vs ONNX Runtime fp32": ((OnnxRuntimeFloat.peer,), BASELINE),
}

Lap = Callable[[], dict[str, float]]  # Times one round, and returns median ms by contender.


@dataclass
class Result:
    model: str
    tokens: int  # 0 for a model of images.
    random_weights: bool
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    median_ms: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    peers: dict[str, str] = field(default_factory=dict)  # Of each entry that ran the rounds.
    settings: dict[str, str] = field(default_factory=dict)
    trials_ms: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    plan: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.model}, {self.tokens} tokens" if self.tokens else self.model

    def summarize(self) -> None:
        times = {name: median(rounds) for name, rounds in self.rounds_ms.items()}
        for name in sorted(times, key=times.__getitem__, reverse=True):
            if name not in self.failures:  # A peer keeps its fastest entry.
                self.median_ms[self.peers.get(name, name)] = times[name]
                self.settings |= {self.peers[name]: name} if name in self.peers else {}
        for name, peer in self.peers.items():
            if name in self.failures and peer not in self.median_ms:
                self.failures[peer] = self.failures[name]
        for title, (others, subject) in RATIOS.items():
            finished = [self.median_ms[name] for name in others if name in self.median_ms]
            if finished and subject in self.median_ms:
                self.ratios[title] = min(finished) / self.median_ms[subject]


def try_entries(
    entries: list[Entry], options: argparse.Namespace, result: Result, children: ExitStack
) -> tuple[list[Entry], Child]:
    """One peer's entries that ran, fastest first, and the process that ran them."""
    peer = entries[0].setting.peer
    child = children.enter_context(Child())
    single_ms: dict[str, float] = {}
    for entry in entries:
        progress(f"{result.title}: trying {entry.name}")
        with noting_failure(result.title, entry.name, result.failures):
            if options.prepare_only:
                child.call(prepare, entry)
                continue
            # Minima, so that a slow spell cannot cost a peer its best setting.
            name = entry.setting.name
            if entry.size == 1:
                single_ms[name] = min(child.call(take_turn, replace(entry, calls=1), 0))
            if single_ms.get(name, 0) <= HOPELESS * min(single_ms.values(), default=0):
                result.trials_ms[entry.name] = min(child.call(take_turn, entry, options.seconds))
        if result.failures.get(entry.name) == "crashed":
            child = children.enter_context(Child())
    finished = [entry for entry in entries if entry.name in result.trials_ms]
    if not finished:
        result.failures[peer] = result.failures.get(entries[0].name, "")
    return sorted(finished, key=lambda entry: result.trials_ms[entry.name]), child


def enter_peers(
    peers: list[list[Entry]], options: argparse.Namespace, result: Result, children: ExitStack
) -> dict[str, Lap]:
    """Each peer's winner runs the rounds. So does its runner-up, if that is near the best of all
    peers: a trial is short, and one slow spell could have decided it."""

    def lap(entry: Entry, child: Child) -> Lap:
        result.peers[entry.name] = entry.setting.peer
        return lambda: {entry.name: median(child.call(take_turn, entry, options.seconds))}

    trials = [try_entries(entries, options, result, children) for entries in peers]
    near = 2 * min(result.trials_ms.values(), default=0)
    laps: dict[str, Lap] = {}
    for ranked, child in trials:
        laps |= {entry.name: lap(entry, child) for entry in ranked[:1]}
        if ranked[1:] and result.trials_ms[ranked[1].name] < near:
            laps[ranked[1].name] = lap(ranked[1], children.enter_context(Child()))
    return laps


def weight_bound_shares(steps: list[dict[str, Any]]) -> dict[int, float]:
    """The share of the convolutions' multiply-adds at each bound G, where 0 is unbounded."""
    macs: Counter[int] = Counter()
    for step in steps:
        if "weight_bound" in step:
            macs[step["weight_bound"]] += step["macs"]
    return {bound: count / macs.total() for bound, count in sorted(macs.items())}


def batch_flags(model: Model, source: Path) -> list[object]:
    """One plan serves every batch. A text model's does so by itself."""
    if model.tokens:
        return []
    name, side = onnx.load(source).graph.input[0].name, model.preprocessing.crop
    return ["--shape", f"{name}=batchx3x{side}x{side}", "--dim", f"batch=1..{MAX_BATCH}"]


def enter_qrt(
    model: Model, samples: Path, options: argparse.Namespace, result: Result, plan: Path
) -> Lap:
    source, qrt = model.path(options.folder), options.bin / "qrt"
    if not plan.exists():
        progress(f"{model.name}: compiling")
        flags = [*report.calibration_flags(model, options), *batch_flags(model, source)]
        command(qrt, "compile", source, *flags, "-o", plan)
    facts = command(qrt, "inspect", plan)
    result.plan = {
        "int8_mac_share": facts["int8_mac_share"],
        "size_share": plan.stat().st_size / source.stat().st_size,
        "weight_bound_shares": weight_bound_shares(facts["steps"]),
    }

    def time(runs: int, *flags: object) -> dict[str, Any]:
        # A text model's plan serves every length, and the samples choose one.
        flags += ("--data", samples, "--samples", 1) if model.tokens else ()
        flags += ("--threads", options.threads, "--batch", options.batch, "--runs", runs)
        return command(options.bin / "qbench", plan, *flags)

    first = time(LEAST_RUNS)
    result.settings[QRT], result.plan["arena_bytes"] = first["isa"], first["arena_bytes"]
    runs = max(LEAST_RUNS, round(1000 * options.seconds / first["min_ms"]))

    def lap() -> dict[str, float]:
        times = {QRT: time(runs)["p50_ms"]}
        if options.fp32 and not model.heads:
            times[BASELINE] = time(LEAST_RUNS + runs // 10, "--baseline", source)["fp32_p50_ms"]
        return times

    return lap


def run_rounds(laps: dict[str, Lap], rounds: int, result: Result) -> None:
    for number in range(rounds):
        progress(f"{result.title}: round {number + 1} of {rounds}")
        running = [name for name in laps if name not in result.failures]
        # Reversing every other round cancels a steady drift in the machine's speed.
        for name in reversed(running) if number % 2 else running:
            with noting_failure(result.title, name, result.failures):
                for contender, ms in laps[name]().items():
                    result.rounds_ms.setdefault(contender, []).append(ms)


def race(model: Model, tokens: int, options: argparse.Namespace, plans: Path) -> Result:
    source = model.path(options.folder)
    samples = cache.race_tensors(options.folder, model, tokens, options.data)
    folder = cache.calibrated_folder(options.folder, model, samples)
    result = Result(model.name, tokens, has_random_weights(source))
    laps = {}
    if not options.peers_only:
        with noting_failure(result.title, QRT, result.failures):
            laps[QRT] = enter_qrt(model, samples, options, result, plans / f"{model.name}.qplan")
    with ExitStack() as children:
        peers = [
            [
                Entry(form, source, samples, folder, options.threads, size, options.batch // size)
                for setting in settings
                for form, size in forms_of(setting, model, options.batch)
            ]
            for settings in candidates(model, options)
        ]
        laps |= enter_peers(peers, options, result, children)
        run_rounds(laps, 0 if options.prepare_only else options.rounds, result)
    result.summarize()
    return result


def geometric_means(results: list[Result]) -> dict[str, float]:
    """Of the ratios that every model has: a mean of the models that finished would flatter.
    A model counts once, however many lengths it raced at."""
    means = {}
    for title in RATIOS:
        if all(title in result.ratios for result in results):
            models = defaultdict(list)
            for result in results:
                models[result.model].append(result.ratios[title])
            means[title] = geometric_mean(map(geometric_mean, models.values()))
    return means


def ratio_cells(ratios: dict[str, float]) -> dict[str, str]:
    return {title: f"{ratio:.2f}x" for title, ratio in ratios.items()}


def time_rows(results: list[Result]) -> list[dict[str, str]]:
    cells = [r.failures | {name: f"{ms:.2f}" for name, ms in r.median_ms.items()} for r in results]
    names = [name for name in CONTENDERS if any(name in row for row in cells)]
    return [
        {"Model": result.title}
        | {name: row.get(name, "") for name in names}
        | ratio_cells(result.ratios)
        for result, row in zip(results, cells, strict=True)
    ]


def detail_row(result: Result) -> dict[str, str]:
    row = {"Model": result.title, "Weights": "random" if result.random_weights else "pretrained"}
    if plan := result.plan:
        bounds = plan["weight_bound_shares"].items()
        row |= {
            "MACs in int8": f"{plan['int8_mac_share']:.1%}",
            "G (share of MACs)": ", ".join(f"{g or 'none'}: {share:.0%}" for g, share in bounds),
            "Arena": f"{plan.get('arena_bytes', 0) / 1e6:.2f} MB",
            "Plan / model": f"{plan['size_share']:.1%}",
        }
    return row | {name: result.settings.get(name, "") for name in (QRT, *RIVALS)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    report.add_common_arguments(parser, [model for model in SUITE.values() if model.raced])
    for flag, default, meaning in (
        ("--threads", 1, "threads for every contender"),
        ("--batch", 1, "samples in each timed run"),
        ("--rounds", 5, "rounds per model"),
    ):
        parser.add_argument(
            flag, type=report.positive, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    parser.add_argument(
        "--seconds", type=float, default=0.2, help="timed, per contender and round (%(default)s)"
    )
    parser.add_argument("--fp32", action="store_true", help="add two contenders in fp32")
    parser.add_argument(
        "--plans", type=Path, metavar="DIR", help="keep qrt's plans here, and use those that exist"
    )
    parser.add_argument(
        "--prepare-only", action="store_true", help="make what a later race needs, and stop"
    )
    options = report.parse_arguments(parser, ("qrt", "qbench"))
    read_list(options.data)
    return options


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        plans: Path = options.plans or Path(scratch)
        plans.mkdir(parents=True, exist_ok=True)
        results = [
            race(model, tokens, options, plans)
            for model in options.models
            for tokens in model.tokens or [0]
        ]
    if not options.prepare_only:
        means = geometric_means(results)
        counts = {key: vars(options)[key] for key in ("threads", "batch", "rounds", "seconds")}
        print("Median ms for a batch. Above 1x, the first named is faster.")
        print(", ".join(f"{name} {count}" for name, count in counts.items()), end="\n\n")
        report.print_table([*time_rows(results), {"Model": "Geometric mean"} | ratio_cells(means)])
        report.print_table([detail_row(result) for result in results])
        ran = [peer for peer in (LiteRt, Ncnn) if any(peer.peer in r.settings for r in results)]
        report.finish(
            {**counts, "models": list(map(asdict, results)), "geometric_means": means},
            options.json,
            [package for peer in ran for package in peer.packages],
        )
    return int(any(QRT in result.failures for result in results))


if __name__ == "__main__":
    sys.exit(main())
