"""Scores qrt's int8 plans of MLPerf Tiny's keyword spotter and of Silero's voice detector."""

import argparse
import csv
import io
import subprocess
import tempfile
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sentences
from peers import onnx_session
from processes import command
from suite import Floats, existing_path

CALIBRATION_KEYWORDS = 300
FEATURE_SCALE, FEATURE_ZERO = 0.5847029, 83  # The input grid of MLPerf Tiny's int8 model.

RATE, FRAME, CONTEXT = 16000, 512, 64
CLIPS = 12  # To calibrate on, and as many to score.
VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb+f2")

Feed = dict[str, NDArray[Any]]
Detector = Callable[[Feed], tuple[Floats, Floats]]  # Gives the probability, and the next state.


def score_keywords(options: argparse.Namespace, folder: Path) -> None:
    with (options.samples / "y_labels.csv").open() as file:
        rows = list(csv.reader(file))
    stored = np.stack([np.fromfile(options.samples / row[0], np.int8) for row in rows])
    features = (stored.astype(np.float32).reshape(-1, 49, 10, 1) - FEATURE_ZERO) * FEATURE_SCALE
    data, labels, plan = folder / "data.npy", folder / "labels.npy", folder / "model.qplan"
    np.save(data, features[:CALIBRATION_KEYWORDS])
    command(options.bin / "qrt", "compile", options.model, "--data", data, "-o", plan)
    for first in (0, CALIBRATION_KEYWORDS):
        np.save(data, features[first:])
        np.save(labels, [int(row[2]) for row in rows[first:]])
        flags = ("--data", data, "--labels", labels, "--baseline", options.model)
        scores = command(options.bin / "qrt", "eval", plan, *flags)
        print(
            f"top-1 on {'the other' if first else 'all'} {scores['samples']} samples: "
            f"{scores['top1']:.1%}, against fp32's {scores['fp32_top1']:.1%}"
        )


def speak(text: str, voice: str) -> NDArray[np.float64]:
    words = ["espeak-ng", "-v", voice, "--stdin", "--stdout"]
    spoken = subprocess.run(words, input=text.encode(), capture_output=True, check=True)
    with wave.open(io.BytesIO(spoken.stdout)) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        times = np.arange(0, len(sound), file.getframerate() / RATE)
    return np.asarray(np.interp(times, np.arange(len(sound)), sound))


def make_clips(count: int) -> list[Floats]:
    """Each is a sentence between two pauses, at its own loudness and over its own noise."""
    random = np.random.default_rng(0)
    texts = [text for text in sentences.read_fortunes(sentences.FORTUNES) if 40 < len(text) < 120]
    clips = []
    for index, text in enumerate(texts[:count]):
        speech = speak(text, VOICES[index % len(VOICES)]) * random.uniform(0.1, 1)
        sound = np.pad(speech, random.integers(RATE // 2, 2 * RATE, 2))
        sound += random.normal(0, 10 ** random.uniform(-3.5, -2), len(sound))
        clips.append(sound.astype(np.float32))
    return clips


def listen(detect: Detector, clips: list[Floats]) -> tuple[list[Feed], NDArray[np.bool_]]:
    """Each frame's inputs, with the detector's own state fed back, and whether it is speech."""
    feeds, decisions = [], []
    for clip in clips:
        state = np.zeros((2, 1, 128), np.float32)
        for start in range(0, len(clip) - CONTEXT - FRAME, FRAME):
            frame = clip[None, start : start + CONTEXT + FRAME]
            feeds.append({"input": frame, "state": state, "sr": np.array(RATE)})
            probability, state = detect(feeds[-1])
            decisions.append(probability.item() > 0.5)
    return feeds, np.array(decisions)


def score_voice(options: argparse.Namespace, folder: Path) -> None:
    session, clips = onnx_session(options.model, 1), make_clips(2 * CLIPS)
    data, plan, results = folder / "data.npz", folder / "model.qplan", folder / "outputs.npz"

    def in_fp32(feed: Feed) -> tuple[Floats, Floats]:
        probability, state = session.run(None, feed)
        return probability, state

    def in_int8(feed: Feed) -> tuple[Floats, Floats]:
        np.savez(data, allow_pickle=False, **feed)
        command(options.bin / "qrt", "run", plan, "--input", data, "--output", results)
        with np.load(results) as outputs:
            probability, state = outputs.values()
        return probability, state

    feeds, _ = listen(in_fp32, clips[:CLIPS])
    stacked = {name: np.stack([feed[name] for feed in feeds]) for name in feeds[0]}
    np.savez(data, allow_pickle=False, **stacked)
    shapes = ("--shape", f"input=1x{CONTEXT + FRAME}", "--shape", "state=2x1x128")
    flags = (*shapes, "--data", data, "-o", plan)
    share = command(options.bin / "qrt", "compile", options.model, *flags)["int8_mac_share"]
    (_, expected), (_, found) = listen(in_fp32, clips[CLIPS:]), listen(in_int8, clips[CLIPS:])
    print(
        f"{share:.0%} in int8; the same decision on {(found == expected).mean():.2%} of "
        f"{len(found)} frames, of which fp32 takes {expected.mean():.0%} for speech"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=existing_path, default=Path("build/bin"))
    tasks = parser.add_subparsers(required=True)
    keywords = tasks.add_parser("keywords")
    keywords.add_argument("model", type=existing_path, help="the SavedModel kws_ref_model")
    keywords.add_argument("samples", type=existing_path, help="the folder kws01")
    keywords.set_defaults(task=score_keywords)
    voice = tasks.add_parser("voice")
    voice.add_argument("model", type=existing_path, help="silero_vad.onnx")
    voice.set_defaults(task=score_voice)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.task(options, Path(folder))


if __name__ == "__main__":
    main()
