"""Trains EfficientDet-D0 on collages, and writes it as OpenVINO IR with two folders of JPEGs."""

import argparse
from pathlib import Path

import tf_keras as keras
from PIL import Image

from collages import Collages
from efficientdet import anchors, network
from serving import export
from training import train

SIDE = 512
PIXELS_PER_TRY = 3000  # About 50 items, well within the 100 detections.


def write_pictures(folder: Path, collages: Collages, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for index in range(count):
        pixels = collages.make(SIDE, PIXELS_PER_TRY).pixels
        Image.fromarray(pixels).save(folder / f"{index:03}.jpg", quality=92)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the four gzipped IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "out")
    arguments = parser.parse_args()
    output: Path = arguments.output
    try:
        training = Collages(arguments.data, "train", seed=0)
        calibration = Collages(arguments.data, "train", seed=1)
        test = Collages(arguments.data, "t10k", seed=2)
    except OSError as error:
        parser.exit(1, f"{error}\nInstall dataset-fashion-mnist, or name its folder with --data.\n")

    output.mkdir(parents=True, exist_ok=True)
    write_pictures(output / "calibration", calibration, 300)
    write_pictures(output / "test", test, 50)
    weights = output / "weights.h5"
    if weights.exists():
        print(f"{weights} is reused; delete it to train again.")
        model = network()
        model.load_weights(weights)
    else:
        keras.utils.set_random_seed(0)
        model = train(training)
        model.save_weights(weights)
    export(model, anchors(SIDE), SIDE, output / "saved_model", output / "d0.xml")


if __name__ == "__main__":
    main()
