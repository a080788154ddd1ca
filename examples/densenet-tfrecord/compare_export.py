"""Runs the export in TensorFlow, against the answers of the plan and the time of the fp32 model."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from make_densenet import preprocess

TIMED_RUNS = 15


def read_images(path: str, count: int) -> Any:
    records = tf.data.TFRecordDataset(path).take(count).as_numpy_iterator()
    features = (tf.train.Example.FromString(record).features.feature for record in records)
    return np.stack([preprocess(each["image/encoded"].bytes_list.value[0]) for each in features])


def run_plan(qrt: str, images: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder) / "images.npy", Path(folder) / "scores.npy"
        np.save(given, images[:, None])
        flags = ["--input", str(given), "--output", str(result), "--threads", "1"]
        subprocess.run([qrt, "run", "densenet.qplan", *flags], check=True, stdout=sys.stderr)
        return np.load(result).reshape(len(images), -1)


def run(model: Any, image: Any) -> Any:
    (scores,) = model.signatures["serving_default"](tf.constant(image[None])).values()
    return scores.numpy()[0]


def median_ms(model: Any, image: Any) -> float:
    times = []
    for _ in range(TIMED_RUNS):
        start = time.process_time()
        run(model, image)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qrt", default="qrt", help="the command")
    parser.add_argument("--samples", type=int, default=500)
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    images = read_images("validation.tfrecord", arguments.samples)
    planned = run_plan(arguments.qrt, images).argmax(axis=1)
    models = {name: tf.saved_model.load(name) for name in ("int8_model", "saved_model")}
    same = planned == [run(models["int8_model"], image).argmax() for image in images]
    print(f"same top-1 as the plan: {same.sum()} of {len(same)}", flush=True)
    for name, model in models.items():
        size = sum(file.stat().st_size for file in Path(name).rglob("*") if file.is_file())
        print(f"{name}: {size / 1e6:.1f} MB, {median_ms(model, images[0]):.0f} ms of CPU time")


if __name__ == "__main__":
    main()
