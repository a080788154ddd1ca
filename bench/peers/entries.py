"""The peers' side of a race: their settings, and the trial that picks each one's fastest."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from mobile import LiteRt, Ncnn
from peers import (
    OnnxRuntime,
    OnnxRuntimeFloat,
    OnnxRuntimeTransformer,
    OpenVino,
    Setting,
    setting_folder,
)
from suite import Model, batches, load_tensors

LEAST_RUNS = 3
WARM_UP_SHARE = 0.25  # Of a turn's time.


def server_settings(model: Model) -> list[list[Setting]]:
    """ONNX Runtime's, and OpenVINO's."""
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
    presets = ("performance", "mixed")
    return [onnx_runtime, [OpenVino(preset, transformer=model.heads > 0) for preset in presets]]


def candidates(model: Model, options: argparse.Namespace) -> list[list[Setting]]:
    """The settings of each peer that can run the model."""
    peers: list[list[Setting]] = [
        *server_settings(model),
        [] if options.peers_only or model.heads else [LiteRt(options.bin / "qrt")],
        [Ncnn(), Ncnn(bf16=True)] if Ncnn.is_installed() and not model.heads else [],
        [OnnxRuntimeFloat()] if options.fp32 else [],
    ]
    return [settings for settings in peers if settings]


@dataclass(frozen=True)
class Entry:
    """One way for a peer to get through a batch: in `calls` calls of `size` samples."""

    setting: Setting
    model: Path
    samples: Path
    folder: Path
    threads: int
    size: int = 1
    calls: int = 1

    @property
    def name(self) -> str:
        return f"{self.setting.name}, singly" if self.calls > 1 else self.setting.name


def forms_of(setting: Setting, model: Model, batch: int) -> list[tuple[Setting, int]]:
    """With the size of a call: a sample at a time, and then the batch whole."""
    folded = model.heads and isinstance(setting, OnnxRuntime)  # Its reshapes hold a batch of one.
    if batch == 1 or folded or isinstance(setting, Ncnn):
        return [(setting, 1)]
    whole = replace(setting, batch=batch) if isinstance(setting, LiteRt) else setting
    return [(setting, 1), (whole, batch)]


def prepare(entry: Entry) -> Path:
    folder = setting_folder(entry.setting, entry.folder)
    return entry.setting.prepare(entry.model, load_tensors(entry.samples), folder)


@lru_cache(maxsize=1)
def loaded(entry: Entry) -> Callable[[], object]:
    """One of its calls."""
    infer = entry.setting.load(prepare(entry), entry.threads, entry.size)
    inputs = [np.repeat(array, entry.size, 0) for array in batches(load_tensors(entry.samples))[0]]
    return lambda: infer(inputs)


def repeat(run: Callable[[], None], seconds: float, least: int) -> list[float]:
    milliseconds: list[float] = []
    while len(milliseconds) < least or sum(milliseconds) < 1000 * seconds:
        start = time.perf_counter()
        run()
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def take_turn(entry: Entry, seconds: float, runs: int = LEAST_RUNS) -> list[float]:
    """In the peer's process: each run's ms, after a warm-up of at least one."""
    call = loaded(replace(entry, calls=1))

    def run() -> None:
        for _ in range(entry.calls):
            call()

    repeat(run, WARM_UP_SHARE * seconds, 1)
    return repeat(run, seconds, runs)
