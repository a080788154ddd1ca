"""Trains an LSTM and a GRU on the rows of Fashion-MNIST, and writes the model with its data."""

import argparse
import gzip
from pathlib import Path
from typing import Any

import keras
import numpy as np

SIDE = 28
EPOCHS = 2
BATCH = 128


def network(units: int) -> Any:
    """Reads a picture as 28 steps of 28 pixels, in 0..255."""
    return keras.Sequential(
        [
            keras.Input((SIDE, SIDE), name="rows"),
            keras.layers.Rescaling(1 / 255),
            keras.layers.LSTM(units, return_sequences=True),
            keras.layers.GRU(units),
            keras.layers.Dense(units // 2, activation="relu"),
            keras.layers.Dense(10, activation="softmax", name="classes"),
        ]
    )


def read_split(folder: Path, split: str) -> dict[str, Any]:
    images, labels = (
        gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    return {
        "rows": np.frombuffer(images, np.uint8, offset=16).reshape(-1, SIDE, SIDE).astype("f4"),
        "labels": np.frombuffer(labels, np.uint8, offset=8),
    }


def train(data: dict[str, Any], units: int) -> Any:
    keras.utils.set_random_seed(0)
    model = network(units)
    rate = keras.optimizers.schedules.CosineDecay(6e-3, EPOCHS * len(data["rows"]) // BATCH)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(data["rows"], data["labels"], BATCH, EPOCHS, verbose=2)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "out")
    arguments = parser.parse_args()
    output: Path = arguments.output
    try:
        training, test = (read_split(arguments.data, split) for split in ("train", "t10k"))
    except OSError as error:
        parser.exit(1, f"{error}\nInstall dataset-fashion-mnist, or name its folder with --data.\n")

    model = train(training, units=128)
    guesses = model.predict(test["rows"], BATCH, verbose=0).argmax(1)
    print(f"top-1 in Keras: {np.mean(guesses == test['labels']):.2%}")

    output.mkdir(parents=True, exist_ok=True)
    model.save(output / "model.keras")
    model.export(output / "saved_model", verbose=False)
    np.savez(output / "calibration.npz", rows=training["rows"][:300])
    np.savez(output / "test.npz", **test)


if __name__ == "__main__":
    main()
