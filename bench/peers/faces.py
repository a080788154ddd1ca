"""Counts how many of ONNX Runtime's fp32 faces qrt's int8 finds, with YuNet and Ultra-Light."""

import argparse
import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import report
from peers import onnx_session
from processes import command
from suite import Floats, existing_path, read_list

SCORE, LOWER_SCORE = 0.7, 0.6
SUPPRESSION_IOU, MATCH_IOU = 0.3, 0.5
YUNET_SIDE, YUNET_STRIDES = 320, (8, 16, 32)
ULTRA_SIZE = np.array([320, 240])
ULTRA_ANCHORS = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}  # By stride.

Outputs = dict[str, Floats]  # Of one picture.


def load_pictures(paths: list[Path], height: int, width: int, yunet: bool) -> Floats:
    pictures = np.empty((len(paths), 1, 3, height, width), np.float32)
    for picture, path in zip(pictures, paths, strict=True):
        with Image.open(path) as file:
            rgb = np.asarray(file.convert("RGB").resize((width, height)), np.float32)
        picture[0] = (rgb[..., ::-1] if yunet else (rgb - 127) / 128).transpose(2, 0, 1)
    return pictures


@functools.cache
def ultra_anchors() -> Floats:
    """Centres and sizes, as shares of the picture."""
    anchors = []
    for stride, sides in ULTRA_ANCHORS.items():
        grid = -(-ULTRA_SIZE // stride)
        for row, column, side in itertools.product(range(grid[1]), range(grid[0]), sides):
            anchors.append([*(np.array([column, row]) + 0.5) / grid, *side / ULTRA_SIZE])
    return np.array(anchors, np.float32).clip(0, 1)


def decode(outputs: Outputs) -> Outputs:
    """Ultra-Light's simplified files leave their boxes as offsets from anchors."""
    offsets, anchors = outputs["boxes"].reshape(-1, 4), ultra_anchors()
    centres = anchors[:, :2] + 0.1 * offsets[:, :2] * anchors[:, 2:]
    halves = np.exp(0.2 * offsets[:, 2:]) * anchors[:, 2:] / 2
    return outputs | {"boxes": np.c_[centres - halves, centres + halves]}


def candidates(outputs: Outputs) -> tuple[Floats, Floats]:
    """Each anchor's score and corners."""
    if "scores" in outputs:
        return outputs["scores"].reshape(-1, 2)[:, 1], outputs["boxes"].reshape(-1, 4)
    scores, boxes = [], []
    for stride in YUNET_STRIDES:
        scores.append(np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel())
        offsets = outputs[f"bbox_{stride}"].reshape(-1, 4)
        rows, columns = np.divmod(np.arange(len(offsets)), YUNET_SIDE // stride)
        centres, halves = offsets[:, :2] + np.c_[columns, rows], np.exp(offsets[:, 2:]) / 2
        boxes.append(stride * np.c_[centres - halves, centres + halves])
    return np.concatenate(scores), np.concatenate(boxes)


def iou(a: Floats, b: Floats) -> float:
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def find_faces(outputs: Outputs, least_score: float) -> list[Floats]:
    scores, boxes = candidates(outputs)
    faces: list[Floats] = []
    for box in boxes[np.argsort(-scores)[: (scores >= least_score).sum()]]:
        if all(iou(box, face) < SUPPRESSION_IOU for face in faces):
            faces.append(box)
    return faces


def count_matched(faces: list[Floats], among: list[Floats]) -> int:
    return sum(any(iou(face, other) >= MATCH_IOU for other in among) for face in faces)


def compare(model: Path, options: argparse.Namespace, folder: Path) -> dict[str, str]:
    session = onnx_session(model, 1)
    port, names = session.get_inputs()[0], [output.name for output in session.get_outputs()]
    form = (port.shape[2], port.shape[3], "scores" not in names)
    data, plan, results = folder / "data.npy", folder / "model.qplan", folder / "outputs.npz"
    np.save(data, load_pictures(read_list(options.data)[0], *form))
    summary = command(options.bin / "qrt", "compile", model, "--data", data, "-o", plan)
    pictures = load_pictures(read_list(options.eval)[0], *form)
    np.save(data, pictures)
    command(options.bin / "qrt", "run", plan, "--input", data, "--output", results)
    plan_outputs = dict(np.load(results))

    counts = np.zeros(4, int)
    for index, picture in enumerate(pictures):
        exact = dict(zip(names, session.run(None, {port.name: picture}), strict=True))
        outputs = {name: plan_outputs[name][index] for name in names}
        if "simplified" in model.stem:
            exact, outputs = decode(exact), decode(outputs)
        expected, found = find_faces(exact, SCORE), find_faces(outputs, SCORE)
        counts += [
            len(expected),
            count_matched(expected, found),
            count_matched(expected, find_faces(outputs, LOWER_SCORE)),
            len(found) - count_matched(found, find_faces(exact, LOWER_SCORE)),
        ]
    columns = (
        f"fp32's faces at {SCORE}",
        f"Found at {SCORE}",
        f"Found at {LOWER_SCORE}",
        f"Others, which fp32 lacks at {LOWER_SCORE}",
    )
    return {
        "Model": model.stem,
        "In int8": f"{summary['int8_mac_share']:.0%}",
        **dict(zip(columns, map(str, counts), strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=existing_path, nargs="+", help="ONNX files of a fixed size")
    parser.add_argument("--data", type=existing_path, required=True, help="list to calibrate on")
    parser.add_argument("--eval", type=existing_path, required=True, help="list to search")
    parser.add_argument("--bin", type=existing_path, default=Path("build/bin"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report.print_table([compare(model, options, Path(folder)) for model in options.models])


if __name__ == "__main__":
    main()
