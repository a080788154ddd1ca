"""Exports the suite's models to a folder as fp32 ONNX files, and text models' samples."""

import argparse
import io
import sys
from pathlib import Path

import huggingface_hub
import onnx
import timm
import torch
import transformers

import convert
import sentences
from suite import (
    MAX_TOKENS,
    RANDOM_WEIGHTS,
    SUITE,
    WEIGHTS_KEY,
    Model,
    existing_path,
    model_named,
    read_list,
)

CONVERTERS = {".onnx": convert.widen_onnx, ".h5": convert.keras_mobilenet}
SETTLING_SAMPLES = 32


def blank_image(model: Model) -> torch.Tensor:
    return torch.zeros(1, 3, model.preprocessing.crop, model.preprocessing.crop)


def trace(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], dynamic: tuple[str, ...] = ()
) -> onnx.ModelProto:
    """`dynamic` names the first axes of every input."""
    axes = {name: dict(enumerate(dynamic)) for name in inputs}
    file = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_axes=axes | {"logits": dict(enumerate(dynamic[:1]))},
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
    return trace(network, {"image": blank_image(model)}), weights


def from_transformers(model: Model) -> onnx.ModelProto:
    network = transformers.AutoModelForImageClassification.from_pretrained(model.source)
    return trace(network, {"pixel_values": blank_image(model)}, ("batch",))


def from_text_model(model: Model) -> onnx.ModelProto:
    if model.source.startswith("Xenova/"):
        return onnx.load(huggingface_hub.hf_hub_download(model.source, "onnx/model.onnx"))
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model.source)
    mask = torch.tensor([[1, 1, 1], [1, 1, 0]])  # Were it all ones, the trace could drop it.
    return trace(network, {"input_ids": 100 * mask, "attention_mask": mask}, ("batch", "tokens"))


def write_sentences(model: Model, proto: onnx.ModelProto, folder: Path, fortunes: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.source)
    sentences.write_samples(
        model.path(folder),
        [value.name for value in proto.graph.input],
        lambda text: tokenizer.encode(text, truncation=True, max_length=MAX_TOKENS),
        fortunes,
    )


def from_corpus(model: Model, corpus: Path | None) -> onnx.ModelProto:
    path = next(corpus.rglob(model.source), None) if corpus else None
    if path is None:
        raise FileNotFoundError(f"give --corpus a folder that holds {model.source}")
    return CONVERTERS[path.suffix](path)


def export(model: Model, photographs: list[Path], corpus: Path | None) -> onnx.ModelProto:
    if model.source.startswith("timm/"):
        proto, weights = from_timm(model, photographs)
    elif model.tokens:
        proto, weights = from_text_model(model), model.source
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
    parser.add_argument(
        "--text", type=Path, default=sentences.FORTUNES, help="folder of fortunes (%(default)s)"
    )
    arguments = parser.parse_intermixed_args()
    photographs, _ = read_list(arguments.data)
    arguments.folder.mkdir(parents=True, exist_ok=True)

    status = 0
    for model in arguments.models or SUITE.values():
        try:
            proto = export(model, photographs, arguments.corpus)
            onnx.save(proto, model.path(arguments.folder))
            if model.tokens:
                write_sentences(model, proto, arguments.folder, arguments.text)
        except OSError as error:
            print(f"{model.name} was not exported: {error}", file=sys.stderr)
            status = 1
        else:
            print(model.path(arguments.folder), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
