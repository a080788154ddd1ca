"""Scores qrt's int8 against fp32, beside many settings of ONNX Runtime's quantizer and NNCF."""

import argparse
import math
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

import cache
import report
from peers import OnnxRuntime, OnnxRuntimeFloat, OpenVino, Setting, setting_folder, usable_cpus
from processes import ContenderError, command, isolated, noting_failure, progress
from suite import (
    SUITE,
    Floats,
    Model,
    batches,
    existing_path,
    has_random_weights,
    load_tensors,
    read_list,
)

QRT_OPTIONS = {"qrt": (), "qrt --target vnni": ("--target", "vnni")}
SETTINGS: tuple[Setting, ...] = (
    *(OnnxRuntime(method, bits) for method in OnnxRuntime.methods for bits in (8, 7)),
    *(
        OpenVino(preset, overflow_fix)
        for preset in ("mixed", "performance")
        for overflow_fix in ("enable", "first_layer_only", "disable")
    ),
    OpenVino("mixed", "enable", "none"),
    OpenVino("mixed", "enable", "full"),
    OpenVino("mixed", "first_layer_only", "full"),
    OpenVino("performance", "enable", "full"),
)


@dataclass(frozen=True)
class Score:
    sqnr_db: float
    agreement: float
    top1: float
    top1_change: float
    top1_interval: tuple[float, float]


@dataclass
class Result:
    model: str
    random_weights: bool
    fp32_top1: float
    scores: dict[str, Score] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # Why a setting has no score.


@dataclass(frozen=True)
class Task:
    """The files that every party is given."""

    model: Path
    calibration: Path
    evaluation: Path


def paired_interval(gained: int, lost: int, samples: int) -> tuple[float, float]:
    """Agresti and Min's 95% interval for a difference of proportions in the same samples."""
    count = samples + 2
    centre = (gained - lost) / count
    margin = 1.96 * math.sqrt(((gained + lost + 1) / count - centre**2) / count)
    return centre - margin, centre + margin


def score(logits: Floats, reference: Floats, labels: list[int]) -> Score:
    signal = np.square(reference, dtype=np.float64).sum()
    noise = np.square(logits - reference, dtype=np.float64).sum()
    guesses, expected = logits.argmax(axis=1), reference.argmax(axis=1)
    right, was_right = guesses == labels, expected == labels
    gained, lost = int((right & ~was_right).sum()), int((was_right & ~right).sum())
    return Score(
        sqnr_db=float(10 * np.log10(signal / noise)),
        agreement=float((guesses == expected).mean()),
        top1=float(right.mean()),
        top1_change=(gained - lost) / len(labels),
        top1_interval=paired_interval(gained, lost, len(labels)),
    )


def run_peer(setting: Setting, task: Task, output: Path) -> None:
    path = setting.prepare(task.model, load_tensors(task.calibration), output.parent)
    infer = setting.load(path, usable_cpus())
    logits = [infer([np.array(x)]).flatten() for (x,) in batches(load_tensors(task.evaluation))]
    with cache.completing(output) as partial:
        np.save(partial, np.stack(logits))


def peer_logits(setting: Setting, task: Task, folder: Path, patterns: list[str]) -> Floats:
    path = setting_folder(setting, folder) / f"{setting.name}-{task.evaluation.name}"
    if not path.exists():
        if not any(fnmatchcase(setting.name, pattern) for pattern in patterns):
            raise ContenderError("not run", "it is not cached, and --compute leaves it out")
        progress(f"{task.model.stem}: {setting.name}")
        isolated(run_peer, setting, task, path)
    logits: Floats = np.load(path)
    return logits


def qrt_logits(qrt: Path, flags: tuple[str, ...], task: Task) -> Floats:
    with tempfile.TemporaryDirectory() as scratch:
        plan, output = Path(scratch) / "model.qplan", Path(scratch) / "logits.npz"
        command(qrt, "compile", task.model, "--data", task.calibration, *flags, "-o", plan)
        command(qrt, "run", plan, "--input", task.evaluation, "--output", output)
        with np.load(output) as outputs:
            logits: Floats = outputs[outputs.files[0]]
    return logits.reshape(len(logits), -1)


def evaluate(model: Model, options: argparse.Namespace) -> Result:
    photographs, labels = read_list(options.eval)
    task = Task(
        model.path(options.folder),
        cache.tensors(options.folder, model, read_list(options.data)[0]),
        cache.tensors(options.folder, model, photographs),
    )
    folder = cache.calibrated_folder(options.folder, model, task.calibration)
    try:
        reference = peer_logits(OnnxRuntimeFloat(), task, folder, ["*"])
    except ContenderError as error:
        raise SystemExit(f"{task.model}: the fp32 reference {error}") from None
    fp32_top1 = float((reference.argmax(axis=1) == labels).mean())
    result = Result(model.name, has_random_weights(task.model), fp32_top1)

    for name, flags in () if options.peers_only else QRT_OPTIONS.items():
        progress(f"{model.name}: {name}")
        with noting_failure(model.name, name, result.missing):
            logits = qrt_logits(options.bin / "qrt", flags, task)
            result.scores[name] = score(logits, reference, labels)
    for setting in SETTINGS:
        with noting_failure(model.name, setting.name, result.missing):
            logits = peer_logits(setting, task, folder, options.compute)
            result.scores[setting.name] = score(logits, reference, labels)
    return result


def score_row(name: str, scored: Score) -> dict[str, str]:
    low, high = (100 * limit for limit in scored.top1_interval)
    return {
        "Setting": name,
        "SQNR, dB": f"{scored.sqnr_db:.2f}",
        "Agreement": f"{scored.agreement:.1%}",
        "Top-1": f"{scored.top1:.1%}",
        "Change, points (95%)": f"{100 * scored.top1_change:+.1f} ({low:+.1f} to {high:+.1f})",
    }


def print_result(result: Result) -> None:
    weights = "random" if result.random_weights else "pretrained"
    print(f"{result.model}, {weights} weights, fp32 top-1 {result.fp32_top1:.1%}\n")
    ranked = sorted(result.scores.items(), key=lambda item: -item[1].sqnr_db)
    missing = [{"Setting": name, "SQNR, dB": why} for name, why in result.missing.items()]
    report.print_table([*(score_row(*item) for item in ranked), *missing])


def summary_row(result: Result) -> dict[str, str]:
    """A peer's best SQNR and its best agreement may come from different settings."""
    parties = {name: [name] for name in QRT_OPTIONS}
    for setting in SETTINGS:
        parties.setdefault(f"Best of {setting.peer}", []).append(setting.name)
    row = {"Model": result.model}
    for party, names in parties.items():
        if scores := [result.scores[name] for name in names if name in result.scores]:
            sqnr, agreement = max(s.sqnr_db for s in scores), max(s.agreement for s in scores)
            coverage = f" ({len(scores)} of {len(names)})" if len(names) > 1 else ""
            row[party] = f"{sqnr:.2f} dB, {agreement:.1%}{coverage}"
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    report.add_common_arguments(parser, [model for model in SUITE.values() if model.scored])
    parser.add_argument(
        "--eval", type=existing_path, required=True, help="list of labelled photographs to score"
    )
    parser.add_argument(
        "--compute",
        type=lambda text: [pattern for pattern in text.split(",") if pattern],
        default="*",
        metavar="GLOB,...",
        help="the peers' settings to compute where they are not cached (all; '' for none)",
    )
    options = report.parse_arguments(parser, ("qrt",))
    names = [setting.name for setting in SETTINGS]
    for pattern in options.compute:
        if not any(fnmatchcase(name, pattern) for name in names):
            parser.error(f"--compute: '{pattern}' matches none of {', '.join(names)}")

    results = []
    for model in options.models:
        results.append(evaluate(model, options))
        print_result(results[-1])
    print("Logit SQNR and top-1 agreement with fp32 (and how many settings were scored)\n")
    report.print_table([summary_row(result) for result in results])
    report.finish({"models": [asdict(result) for result in results]}, options.json)
    return int(any(name in result.missing for result in results for name in QRT_OPTIONS))


if __name__ == "__main__":
    sys.exit(main())
