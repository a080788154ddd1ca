"""Trains the example network on Fashion-MNIST, and writes it with a slice of the data."""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
SIDE = 28
EPOCHS = 3
BATCH = 128
CALIBRATION_SAMPLES = 200
TEST_SAMPLES = 500


def convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):  # type: ignore[misc]  # torch is opaque to mypy.
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(channels, channels), nn.ReLU(), convolution(channels, channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.body(x))


def network() -> nn.Module:
    layers = {
        "stem": nn.Sequential(convolution(1, 16), nn.ReLU(), nn.MaxPool2d(2)),
        "narrow": nn.Sequential(convolution(16, 32), nn.ReLU(), nn.MaxPool2d(2)),
        "wide": nn.Sequential(convolution(32, 48), nn.ReLU()),
        "residual": Residual(48),
        "head": nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, len(CLASSES))),
    }
    model = nn.Sequential()
    for name, layer in layers.items():
        model.add_module(name, layer)
    return model


def read_split(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """Returns images (N x 1 x 28 x 28, in 0..1) and labels from a pair of IDX files."""

    def payload(name: str, header_bytes: int) -> Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes))

    images = payload("images-idx3", 16).reshape(-1, 1, SIDE, SIDE)
    return images / 255, payload("labels-idx1", 8).long()


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    batches = len(images) // BATCH
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=EPOCHS * batches)
    model.train()
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in torch.randperm(len(images))[: batches * BATCH].split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: loss {total / batches:.3f}", flush=True)
    model.eval()


def top1(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        guesses = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH)])
    return float((guesses == labels).float().mean())


def write_slice(path: Path, images: Tensor, labels: Tensor, count: int) -> None:
    np.savez_compressed(path, image=images[:count].numpy(), labels=labels[:count].numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the four gzipped IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    output: Path = arguments.output
    try:
        train_images, train_labels = read_split(arguments.data, "train")
        test_images, test_labels = read_split(arguments.data, "t10k")
    except OSError as error:
        parser.exit(1, f"{error}\nInstall dataset-fashion-mnist, or name its folder with --data.\n")

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of float sums, and so the weights, depend on the count.
    model = network()
    train(model, train_images, train_labels)
    print(f"parameters: {sum(parameter.numel() for parameter in model.parameters())}")
    print(f"top-1 on the test split: {top1(model, test_images, test_labels):.2%}")

    output.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (test_images[:1],),
        output / "model.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,  # The other exporter writes this machine's paths into the model.
    )
    write_slice(output / "calibration.npz", train_images, train_labels, CALIBRATION_SAMPLES)
    write_slice(output / "test.npz", test_images, test_labels, TEST_SAMPLES)
    (output / "labels.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    Image.fromarray((test_images[0, 0] * 255).round().byte().numpy()).save(output / "sample.png")


if __name__ == "__main__":
    main()
