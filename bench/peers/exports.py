"""Runs qrt's exports in their own runtimes and back in qrt, and compares each with its plan."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cache
import report
from peers import Infer, onnx_infer, onnx_session
from processes import command, isolated, noting_failure, progress
from suite import (
    SUITE,
    Floats,
    Model,
    Tensors,
    batches,
    existing_path,
    has_random_weights,
    load_tensors,
    read_list,
)

LEAST_AGREEMENT = 0.98

# Loads an export for one thread. Also says how many of its layers run in int8, if it can tell.
Runner = Callable[[Path], tuple[Infer, str]]


def in_int8(layers: Counter[bool]) -> str:
    return f"{layers[True]} of {layers.total()}"


def onnx_runtime(path: Path) -> tuple[Infer, str]:
    import onnx

    onnx.checker.check_model(path, full_check=True)
    optimized = path.with_name("optimized.onnx")

    def keep_graph(options: Any) -> None:
        options.optimized_model_filepath = str(optimized)

    session = onnx_session(path, 1, keep_graph)
    ops = [node.op_type for node in onnx.load(optimized).graph.node]
    layers = [op for op in ops if any(kind in op for kind in ("Conv", "Gemm", "MatMul"))]
    return onnx_infer(session), in_int8(Counter(op[0] == "Q" or "Integer" in op for op in layers))


def openvino(path: Path, **hints: str) -> tuple[Infer, str]:
    import openvino

    config = {"INFERENCE_NUM_THREADS": 1, **hints}
    model = openvino.Core().compile_model(path, "CPU", config)
    layers = Counter(
        info["runtimePrecision"].astype(str) in ("u8", "i8")
        for info in (node.get_rt_info() for node in model.get_runtime_model().get_ops())
        if info["layerType"].astype(str) in ("Convolution", "FullyConnected", "MatMul")
    )
    request = model.create_infer_request()
    return lambda batch: request.infer(batch)[0], in_int8(layers)


def int8_ports(path: Path) -> tuple[Callable[[Floats], Any], Callable[[Any], Floats]]:
    """From real numbers to a TFLite file's input, and from its output back."""
    from ai_edge_litert.interpreter import OpResolverType

    import litert

    interpreter = litert.load(path, OpResolverType.BUILTIN_REF)
    (first,), (last,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = first["quantization"]
    return (
        lambda reals: (np.rint(reals / scale) + zero_point).clip(-128, 127).astype(np.int8),
        lambda stored: litert.real_numbers(last, stored).astype(np.float32),
    )


def run_litert(kernels: str, path: Path) -> tuple[Infer, str]:
    from ai_edge_litert.interpreter import OpResolverType

    import litert

    interpreter = litert.load(path, OpResolverType[kernels])
    types = {tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    stored, real = int8_ports(path)

    def infer(batch: Tensors) -> Floats:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], stored(batch[0]))
        interpreter.invoke()
        return real(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))

    return infer, "all" if types <= {np.int8, np.int32} else "not all"


def run_tensorflow(path: Path) -> tuple[Infer, str]:
    """It rounds as the plan does, but computes in float."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model = tf.saved_model.load(str(path))

    def infer(batch: list[Any]) -> Any:
        (logits,) = model.signatures["serving_default"](tf.constant(batch[0])).values()
        return logits.numpy()

    return infer, "none"


@dataclass(frozen=True)
class Format:
    file: str  # What --export is given.
    runners: dict[str, Runner]


FORMATS = {
    "onnx": Format(
        "model.onnx",
        {
            "ONNX Runtime": onnx_runtime,
            "OpenVINO": openvino,
            # Between the int8 layers. Its default is bf16 where the CPU has it.
            "OpenVINO, f32": partial(openvino, INFERENCE_PRECISION_HINT="f32"),
        },
    ),
    "tflite": Format(
        "model.tflite",
        {
            "LiteRT, XNNPACK": partial(run_litert, "AUTO"),
            "LiteRT, own kernels": partial(run_litert, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
        },
    ),
    "savedmodel": Format("saved_model", {"TensorFlow": run_tensorflow}),
}


@dataclass(frozen=True)
class Comparison:
    """Of one runtime's logits with the plan's."""

    agreement: float  # Of scores that tie, the first is the answer.
    agreement_with_ties: float  # The plan's answer is among the best.
    sqnr_db: float
    top1: float
    plan_top1: float
    int8_layers: str = ""


def compare(logits: Floats, planned: Floats, labels: list[int], layers: str = "") -> Comparison:
    signal = np.square(planned, dtype=np.float64).sum()
    noise = np.square(logits - planned, dtype=np.float64).sum()
    guesses, expected = logits.argmax(axis=1), planned.argmax(axis=1)
    return Comparison(
        agreement=float((guesses == expected).mean()),
        agreement_with_ties=float((logits[range(len(logits)), expected] == logits.max(1)).mean()),
        sqnr_db=float(10 * np.log10(signal / max(noise, signal * 1e-15))),
        top1=float((guesses == labels).mean()),
        plan_top1=float((expected == labels).mean()),
        int8_layers=layers,
    )


def run_export(runner: Runner, path: Path, samples: Path) -> tuple[Floats, str]:
    infer, layers = runner(path)
    logits = [infer([np.array(x)]).flatten() for (x,) in batches(load_tensors(samples))]
    return np.stack(logits), layers


def run_plan(qrt: Path, plan: Path, samples: Path) -> Floats:
    output = plan.with_suffix(".npz")
    command(qrt, "run", plan, "--input", samples, "--output", output, "--threads", 1)
    with np.load(output) as outputs:
        logits: Floats = outputs[outputs.files[0]]
    return logits.reshape(len(logits), -1)


def run_imported(qrt: Path, export: Path, samples: Path) -> tuple[Floats, str]:
    """An export needs no data to become a plan again."""
    plan = export.with_name("imported.qplan")
    summary = command(qrt, "compile", export, "-o", plan, "--threads", 1)
    share = f"{summary['int8_mac_share']:.1%} of the MACs"
    if export.suffix != ".tflite":
        return run_plan(qrt, plan, samples), share
    stored, real = int8_ports(export)
    integers = export.with_name("integers.npy")
    np.save(integers, np.stack([stored(sample) for sample in load_tensors(samples)[0]]))
    return real(run_plan(qrt, plan, integers)), share


def with_softmax(source: Path, path: Path) -> Path:
    import onnx

    model = onnx.load(source)
    output = model.graph.output[0]
    model.graph.node.append(onnx.helper.make_node("Softmax", [output.name], ["probabilities"]))
    output.name = "probabilities"
    onnx.save(model, path)
    return path


def check_format(
    model: Model, form: Format, options: argparse.Namespace, failures: dict[str, str]
) -> dict[str, Comparison]:
    photographs, labels = read_list(options.eval)
    samples = cache.tensors(options.folder, model, photographs)
    qrt, crop = options.bin / "qrt", model.preprocessing.crop
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        plan, export = Path(scratch) / "model.qplan", Path(scratch) / form.file
        flags = [*report.calibration_flags(model, options), "--shape", f"1x3x{crop}x{crop}"]
        source = model.path(options.folder)
        if options.softmax:
            source = with_softmax(source, Path(scratch) / "source.onnx")
        command(qrt, "compile", source, *flags, "-o", plan, "--export", export, "--threads", 1)
        planned = run_plan(qrt, plan, samples)
        for name, runner in form.runners.items():
            with noting_failure(model.name, name, failures):
                logits, layers = isolated(run_export, runner, export, samples)
                results[name] = compare(logits, planned, labels, layers)
        with noting_failure(model.name, "qrt", failures):
            logits, layers = run_imported(qrt, export, samples)
            results["qrt"] = compare(logits, planned, labels, layers)
    return results


def table_row(comparison: Comparison) -> dict[str, str]:
    return {
        "Agreement": f"{comparison.agreement:.1%}",
        "With ties": f"{comparison.agreement_with_ties:.1%}",
        "SQNR, dB": f"{comparison.sqnr_db:.1f}",
        "Top-1 (the plan's)": f"{comparison.top1:.1%} ({comparison.plan_top1:.1%})",
        "Layers in int8": comparison.int8_layers,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = [SUITE[name] for name in ("resnet18", "mobilenetv1_025", "mobilenetv2")]
    report.add_common_arguments(parser, default)
    parser.add_argument(
        "--eval", type=existing_path, required=True, help="list of labelled photographs to run"
    )
    parser.add_argument(
        "--format", choices=FORMATS, action="append", help="may be repeated (all of them)"
    )
    parser.add_argument("--softmax", action="store_true", help="end each model in a softmax")
    options = report.parse_arguments(parser, ("qrt",))
    if options.peers_only or any(model.tokens for model in options.models):
        parser.error("this needs qrt, and models of images")

    rows, results, passed = [], [], True
    for model in options.models:
        weights = "random" if has_random_weights(model.path(options.folder)) else "pretrained"
        for name in options.format or FORMATS:
            progress(f"{model.name}: {name}")
            failures: dict[str, str] = {}
            comparisons = {}
            with noting_failure(model.name, "compile", failures):
                comparisons = check_format(model, FORMATS[name], options, failures)
            about = {"Model": model.name, "Weights": weights, "Export": name}
            for runtime, comparison in comparisons.items():
                rows.append(about | {"Run in": runtime} | table_row(comparison))
                results.append(
                    {"model": model.name, "format": name, "runtime": runtime} | asdict(comparison)
                )
            rows += [about | {"Run in": step, "Agreement": why} for step, why in failures.items()]
            passed &= not failures and all(
                c.agreement >= LEAST_AGREEMENT for c in comparisons.values()
            )
    report.print_table(rows)
    report.finish({"exports": results}, options.json)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
