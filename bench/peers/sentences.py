"""Varied English text as token ids: the quotations of Debian's `fortunes` package."""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FORTUNES = Path("/usr/share/games/fortunes")
NOT_PROSE = {"ascii-art"}
COUNTS = {"calibrate": 300, "evaluate": 1000}
# Every fourth sample is padded, as it would be in a batch, to a multiple of this.
PADDED_SHARE, PADDING = 4, 32


def read_fortunes(folder: Path) -> list[str]:
    """All different, in a fixed random order."""
    files = [path for path in folder.glob("*") if not path.suffix and path.name not in NOT_PROSE]
    texts = {
        " ".join(entry.split())
        for path in files
        for entry in path.read_text("utf-8", "replace").split("\n%\n")
    }
    sentences = sorted(text for text in texts if text.isprintable() and " " in text)
    if len(sentences) < sum(COUNTS.values()):
        raise FileNotFoundError(f"{folder} has too few quotations; install Debian's `fortunes`")
    random.Random(0).shuffle(sentences)
    return sentences


def folder_of(model: Path, purpose: str) -> Path:
    return model.with_name(f"{model.stem}.{purpose}")


def write_samples(
    model: Path, inputs: list[str], tokenize: Callable[[str], list[int]], fortunes: Path
) -> None:
    """Writes a folder for each purpose beside the model, with an .npz for each sentence."""
    sentences = iter(read_fortunes(fortunes))
    for purpose, count in COUNTS.items():
        folder = folder_of(model, purpose)
        folder.mkdir(exist_ok=True)
        for index in range(count):
            ids = np.array([tokenize(next(sentences))], np.int64)
            padding = -ids.size % PADDING if index % PADDED_SHARE == PADDED_SHARE - 1 else 0
            arrays = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            padded = {name: np.pad(arrays[name], ((0, 0), (0, padding))) for name in inputs}
            np.savez(folder / f"{index:04}.npz", allow_pickle=False, **padded)


def run_together(files: list[Path], count: int, tokens: int) -> dict[str, NDArray[np.int64]]:
    """`count` rows of `tokens` for each input, with no padding."""
    samples = [dict(np.load(file)) for file in files]
    joined = {name: np.hstack([sample[name] for sample in samples]) for name in samples[0]}
    real = joined["attention_mask"] == 1
    return {name: x[real][: count * tokens].reshape(count, tokens) for name, x in joined.items()}
