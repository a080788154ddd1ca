"""Builds EfficientAD, trains it briefly on a tray of garments, and writes it with its data."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from tray import DEFECTS, Size, Tray, read_garments

FEATURES = 384
STRIDE, MARGIN = 4, 32  # n features in a row come from STRIDE * n + MARGIN pixels.
TRAINING_IMAGES, VALIDATION_IMAGES, CALIBRATION_IMAGES, GOOD_TEST_IMAGES = 12, 2, 16, 4
COARSE_ROUNDS = 4
CROPS, CROP_FEATURES = 4, 12  # A batch for the student, and the side of each crop's output.
# Steps, and the highest learning rate.
SCHEDULES = {"sketch": (1000, 4e-4), "autoencoder": (40, 5e-5), "student": (2000, 5e-4)}


def resize(x: Tensor, size: Size) -> Tensor:
    return functional.interpolate(x, size, mode="bilinear")


def feature_size(size: Size) -> Size:
    return (size[0] - MARGIN) // STRIDE, (size[1] - MARGIN) // STRIDE


def patch_network(outputs: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 128, 4), nn.ReLU(inplace=True), nn.AvgPool2d(2)),
        *(nn.Conv2d(128, 256, 4), nn.ReLU(inplace=True), nn.AvgPool2d(2)),
        *(nn.Conv2d(256, 256, 3), nn.ReLU(inplace=True)),
        nn.Conv2d(256, outputs, 4),
    )


class Autoencoder(nn.Module):  # type: ignore[misc]  # torch is opaque to mypy.
    def __init__(self, size: Size) -> None:
        super().__init__()
        rounds = ((64, 1), (32, 0), (16, 1), (8, 0), (4, 1), (2, 1))
        self.sizes = [(size[0] // by - less, size[1] // by - less) for by, less in rounds]
        self.output_size = feature_size(size)
        self.encoder = nn.Sequential()
        for inputs, outputs in ((3, 32), (32, 32), (32, 64), (64, 64), (64, 64)):
            self.encoder.extend([nn.Conv2d(inputs, outputs, 4, 2, 1), nn.ReLU(inplace=True)])
        self.encoder.append(nn.Conv2d(64, 64, 8))
        self.decoder = nn.ModuleList(nn.Conv2d(64, 64, 4, padding=2) for _ in rounds)
        self.blend = nn.Conv2d(64, 64, 3, padding=1)
        self.project = nn.Conv2d(64, FEATURES, 3, padding=1)

    def decode(self, x: Tensor, rounds: int) -> Tensor:
        for layer, size in zip(self.decoder[:rounds], self.sizes, strict=False):
            x = layer(resize(x, size)).relu()
        return x

    def forward(self, x: Tensor) -> Tensor:
        x = resize(self.decode(self.encoder(x), len(self.decoder)), self.output_size)
        return self.project(self.blend(x).relu())

    def large_layers(self) -> list[nn.Conv2d]:
        return [*self.decoder[COARSE_ROUNDS:], self.blend, self.project]

    def sketch(self, x: Tensor) -> Tensor:
        """A coarse output for a tenth of the work: each large layer acts as its taps' sum."""
        x = self.decode(self.encoder(x), COARSE_ROUNDS)
        for layer in self.large_layers():
            x = functional.conv2d(x.relu(), layer.weight.sum((2, 3), keepdim=True), layer.bias)
        return x


class EfficientAd(nn.Module):  # type: ignore[misc]
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self.teacher = patch_network(FEATURES)
        self.student = patch_network(2 * FEATURES)
        self.autoencoder = Autoencoder(size)
        self.pixel_mean = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
        self.pixel_deviation = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)
        self.feature_mean = torch.zeros(1, FEATURES, 1, 1)
        self.feature_deviation = torch.ones(1, FEATURES, 1, 1)
        self.shifts, self.scales = [0.0, 0.0], [1.0, 1.0]  # Of the local map and the global one.
        for layer in (*self.teacher, *self.autoencoder.modules()):
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        for layer in self.autoencoder.large_layers():  # Equal taps, so that the sketch holds.
            layer.weight.copy_(layer.weight.mean((2, 3), keepdim=True))

    def normalise(self, image: Tensor) -> Tensor:
        return (image - self.pixel_mean) / self.pixel_deviation

    def features(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The teacher's, the student's and the autoencoder's."""
        x = self.normalise(image)
        teacher = (self.teacher(x) - self.feature_mean) / self.feature_deviation
        return teacher, self.student(x), self.autoencoder(x)

    def distances(self, teacher: Tensor, student: Tensor, autoencoder: Tensor) -> list[Tensor]:
        differences = teacher - student[:, :FEATURES], autoencoder - student[:, FEATURES:]
        return [(difference**2).mean(1, keepdim=True) for difference in differences]

    def forward(self, image: Tensor) -> Tensor:
        distances = self.distances(*self.features(image))
        local_map, global_map = (
            (resize(functional.pad(distance, (4, 4, 4, 4)), self.size) - shift) * scale
            for distance, shift, scale in zip(distances, self.shifts, self.scales, strict=True)
        )
        return local_map + global_map


def as_tensor(picture: Image.Image) -> Tensor:
    return torch.tensor(np.asarray(picture))[None].permute(0, 3, 1, 2) / 255


def quickly(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """In bfloat16 where the CPU has it. Elsewhere that is far slower than float32."""
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast("cpu", torch.bfloat16, enabled=native):
        return network(x)


def fit(name: str, network: nn.Module, loss: Callable[[], Tensor], effort: float) -> None:
    steps, rate = round(SCHEDULES[name][0] * effort), SCHEDULES[name][1]
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, steps, pct_start=0.15, anneal_strategy="linear", cycle_momentum=False
    )
    losses = []
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        with torch.enable_grad():
            value = loss()
        value.backward()
        optimizer.step()
        schedule.step()
        losses.append(value.item())
        if step % 100 == 0 or step == steps:
            print(f"{name}, step {step} of {steps}: loss {np.mean(losses[-20:]):.4f}", flush=True)


def below(limit: int) -> int:
    return int(torch.randint(limit, ()))


def teach(model: EfficientAd, inputs: list[Tensor]) -> list[Tensor]:
    """Sets the teacher's normalisation, and returns its normalised features."""
    features = [quickly(model.teacher, x) for x in inputs]
    some = torch.cat([feature[..., ::3, ::3] for feature in features]).float()
    model.feature_deviation, model.feature_mean = torch.std_mean(some, (0, 2, 3), keepdim=True)
    for feature in features:
        feature.copy_((feature - model.feature_mean) / model.feature_deviation)
    return features


def train_autoencoder(
    model: EfficientAd, inputs: list[Tensor], targets: list[Tensor], effort: float
) -> None:
    def loss(network: Callable[[Tensor], Tensor], wanted: list[Tensor]) -> Tensor:
        i = below(len(inputs))
        return functional.mse_loss(quickly(network, inputs[i]).float(), wanted[i].float())

    autoencoder = model.autoencoder
    size = autoencoder.sketch(inputs[0]).shape[2:]
    coarse = [resize(target, size) for target in targets]
    fit("sketch", autoencoder, partial(loss, autoencoder.sketch, coarse), effort)
    fit("autoencoder", autoencoder, partial(loss, autoencoder, targets), effort)


def train_student(
    model: EfficientAd, inputs: list[Tensor], taught: list[Tensor], effort: float
) -> None:
    decoded = [quickly(model.autoencoder, x) for x in inputs]
    pixels = STRIDE * CROP_FEATURES + MARGIN

    def crop() -> tuple[Tensor, Tensor]:
        i = below(len(inputs))
        y, x = (below(length - CROP_FEATURES + 1) for length in feature_size(model.size))
        window = ..., slice(y, y + CROP_FEATURES), slice(x, x + CROP_FEATURES)
        source = inputs[i].narrow(2, STRIDE * y, pixels).narrow(3, STRIDE * x, pixels)
        return source, torch.cat([taught[i][window], decoded[i][window]], 1)

    def loss() -> Tensor:
        sources, targets = map(torch.cat, zip(*(crop() for _ in range(CROPS)), strict=True))
        return functional.mse_loss(quickly(model.student, sources).float(), targets.float())

    fit("student", model.student, loss, effort)


def validate(model: EfficientAd, images: list[Tensor]) -> None:
    """Prints how close the networks are, and puts each map's 90% point at 0 and 99.5% at 0.05."""
    rows = []
    for image in images:
        teacher, student, autoencoder = model.features(image)
        missed = ((teacher - autoencoder) ** 2).mean(1, keepdim=True)
        rows.append([*model.distances(teacher, student, autoencoder), missed])
    distances = [torch.cat(column) for column in zip(*rows, strict=True)]
    pairs = "student to teacher", "student to autoencoder", "autoencoder to teacher"
    for pair, distance in zip(pairs, distances, strict=True):
        print(f"mean squared difference, {pair}: {distance.mean():.4f}", flush=True)
    for i, distance in enumerate(distances[:2]):
        low, high = distance.quantile(torch.tensor([0.9, 0.995])).tolist()
        model.shifts[i], model.scales[i] = low, 0.05 / (high - low)


def write_data(tray: Tray, output: Path) -> None:
    names = [f"calibration/good-{i:02}" for i in range(CALIBRATION_IMAGES)]
    names += [f"test/good-{i}" for i in range(GOOD_TEST_IMAGES)]
    defects = dict.fromkeys(names) | {f"test/{defect}": defect for defect in DEFECTS}
    for name, defect in defects.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        tray.photograph(defect).save(output / f"{name}.png")
    unsuitable = np.random.default_rng(0).random((1, 3, *tray.size), np.float32) * 255
    np.save(output / "noise.npy", unsuitable)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the gzipped IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--size", type=int, nargs=2, default=(1024, 608), metavar=("H", "W"))
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on the training steps")
    arguments = parser.parse_args()
    if min(arguments.size) < 256 or arguments.effort < 0.25:
        parser.error("the sides must be at least 256, and the effort at least 0.25")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    size: Size = tuple(arguments.size)
    try:
        tray = Tray(read_garments(arguments.data), size, seed=0)
    except OSError as error:
        hint = "Install dataset-fashion-mnist, or name its folder with --data."
        raise SystemExit(f"{error}\n{hint}") from error
    write_data(tray, arguments.output)

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of float sums, and so the weights, depend on the count.
    torch.set_grad_enabled(False)
    model = EfficientAd(size).to(memory_format=torch.channels_last)
    inputs = [model.normalise(as_tensor(tray.photograph())) for _ in range(TRAINING_IMAGES)]
    taught = teach(model, inputs)
    train_autoencoder(model, inputs, taught, arguments.effort)
    train_student(model, inputs, taught, arguments.effort)
    validate(model, [as_tensor(tray.photograph()) for _ in range(VALIDATION_IMAGES)])

    torch.onnx.export(
        model,
        (as_tensor(tray.photograph()),),
        arguments.output / "model.onnx",
        input_names=["image"],
        output_names=["anomaly_map"],
        opset_version=17,
        dynamo=False,  # The other exporter writes this machine's paths into the model.
    )


if __name__ == "__main__":
    main()
