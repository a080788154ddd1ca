"""Exports the suite's models to a folder as fp32 ONNX files that end in logits."""

import argparse
import io
import sys
from pathlib import Path

import onnx
import timm
import torch
import transformers

import convert
from suite import RANDOM_WEIGHTS, SUITE, WEIGHTS_KEY, Model, existing_path, model_named, read_list

CONVERTERS = {".onnx": convert.widen_onnx, ".h5": convert.keras_mobilenet}
SETTLING_SAMPLES = 32


def trace(
    network: torch.nn.Module, model: Model, input_name: str, *, dynamic_batch: bool
) -> onnx.ModelProto:
    side = model.preprocessing.crop
    batch = {0: "batch"} if dynamic_batch else {}
    file = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, side, side),),
        file,
        input_names=[input_name],
        output_names=["logits"],
        dynamic_axes={input_name: batch, "logits": batch},
        opset_version=convert.OPSET,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def settle_batch_norms(network: torch.nn.Module, model: Model, photographs: list[Path]) -> None:
    """Without real statistics, a random network's activations fade to nothing or blow up."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.from_numpy(model.preprocessing.stack(photographs[:SETTLING_SAMPLES])))


def from_timm(model: Model, photographs: list[Path]) -> tuple[onnx.ModelProto, str]:
    """Returns the model, and where its weights came from."""
    name, weights = model.source.removeprefix("timm/"), model.source
    try:
        network = timm.create_model(name, pretrained=True)
    except OSError as error:
        if model.scored:
            raise
        print(f"{model.source} cannot be had, so weights are random: {error}", file=sys.stderr)
        torch.manual_seed(0)
        network, weights = timm.create_model(name), RANDOM_WEIGHTS
        settle_batch_norms(network, model, photographs)
    return trace(network, model, "image", dynamic_batch=False), weights


def from_transformers(model: Model) -> onnx.ModelProto:
    network = transformers.AutoModelForImageClassification.from_pretrained(model.source)
    return trace(network, model, "pixel_values", dynamic_batch=True)


def from_corpus(model: Model, corpus: Path | None) -> onnx.ModelProto:
    path = next(corpus.rglob(model.source), None) if corpus else None
    if path is None:
        raise FileNotFoundError(f"give --corpus a folder that holds {model.source}")
    return CONVERTERS[path.suffix](path)


def export(model: Model, photographs: list[Path], corpus: Path | None) -> onnx.ModelProto:
    if model.source.startswith("timm/"):
        proto, weights = from_timm(model, photographs)
    elif "/" in model.source:
        proto, weights = from_transformers(model), model.source
    else:
        proto, weights = from_corpus(model, corpus), model.source
    onnx.helper.set_model_props(proto, {WEIGHTS_KEY: weights})
    onnx.checker.check_model(proto, full_check=True)
    return proto


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models go")
    parser.add_argument("models", nargs="*", type=model_named, help="default: all")
    parser.add_argument(
        "--data",
        type=existing_path,
        required=True,
        help="list of photographs, for the BatchNorm statistics of models with random weights",
    )
    parser.add_argument("--corpus", type=existing_path, help="folder of the models not on the hub")
    arguments = parser.parse_intermixed_args()
    photographs, _ = read_list(arguments.data)
    arguments.folder.mkdir(parents=True, exist_ok=True)

    status = 0
    for model in arguments.models or SUITE.values():
        try:
            onnx.save(export(model, photographs, arguments.corpus), model.path(arguments.folder))
        except OSError as error:
            print(f"{model.name} was not exported: {error}", file=sys.stderr)
            status = 1
        else:
            print(model.path(arguments.folder), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
