"""Costly files, kept in MODELS/cache under a digest of what they were made from."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import sentences
from suite import Model, read_list

RACE_SAMPLES = 10  # A peer's speed does not depend on its ranges.


@contextmanager
def completing(path: Path) -> Iterator[Path]:
    """Yields a place for a file or folder, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=path.parent) as folder:
        partial = Path(folder) / path.name
        yield partial
        if not path.exists():  # Another run may have finished it first.
            partial.rename(path)


def digest(files: Sequence[Path], text: str) -> str:
    state = hashlib.sha256(text.encode())
    for file in files:
        state.update(file.read_bytes())
    return state.hexdigest()[:12]


def tensors(models: Path, model: Model, photographs: Sequence[Path]) -> Path:
    """The preprocessed photographs as one .npy, so that all runtimes read the same values."""
    path = models / "cache" / f"tensors-{digest(photographs, repr(model.preprocessing))}.npy"
    if not path.exists():
        with completing(path) as partial:
            np.save(partial, model.preprocessing.stack(photographs))
    return path


def token_tensors(models: Path, model: Model, count: int, tokens: int) -> Path:
    """The calibration sentences, run together and cut into rows of one length, as one .npz."""
    files = sorted(sentences.folder_of(model.path(models), "calibrate").glob("*.npz"))
    path = models / "cache" / f"tokens-{digest(files, f'{count}x{tokens}')}.npz"
    if not path.exists():
        with completing(path) as partial:
            np.savez(partial, allow_pickle=False, **sentences.run_together(files, count, tokens))
    return path


def race_tensors(models: Path, model: Model, tokens: int, photographs: Path) -> Path:
    """What the peers calibrate on for a race. `tokens` is 0 for a model of images."""
    if tokens:
        return token_tensors(models, model, RACE_SAMPLES, tokens)
    return tensors(models, model, read_list(photographs)[0][:RACE_SAMPLES])


def calibrated_folder(models: Path, model: Model, calibration: Path) -> Path:
    """Where the peers keep what they derive from this model and this file of `tensors`."""
    return models / "cache" / f"{model.name}-{digest([model.path(models)], calibration.name)}"
