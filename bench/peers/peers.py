"""ONNX Runtime and OpenVINO behind one interface, each quantized by its own tool.

A peer's package is imported only where it is used, and that is always in a child process.
"""

import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, Protocol

import numpy as np

from cache import completing
from suite import Floats, Tensors, batches

Infer = Callable[[Tensors], Floats]

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["NNCF_CI"] = "1"  # NNCF's own switch for telemetry.


class Setting(Protocol):
    """One way for one peer to prepare and run a model."""

    peer: ClassVar[str]
    packages: ClassVar[tuple[str, ...]]

    @property
    def name(self) -> str: ...

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        """Returns the file to load, which it makes in `folder` unless it is there already."""

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        """Returns a function of one batch, whose result lasts until its next call."""


def setting_folder(setting: Setting, folder: Path) -> Path:
    """Another version of a peer starts afresh."""
    return folder / "-".join(f"{package}-{version(package)}" for package in setting.packages)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0))


def describe_machine(more_packages: Sequence[str] = ()) -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    packages = (*OnnxRuntime.packages, *OpenVino.packages, *more_packages)
    return {"cpu": next(names, platform.machine())} | {name: version(name) for name in packages}


def with_channel_scales(model: Path) -> Any:
    """The model, at an opset whose QuantizeLinear has an axis."""
    import onnx

    proto = onnx.load(model)
    old = any(entry.version < 13 for entry in proto.opset_import if not entry.domain)
    return onnx.version_converter.convert_version(proto, 13) if old else proto


def fix_shapes(model: Path, samples: Tensors, output: Path, batch: int = 1) -> None:
    """A peer may be faster with static shapes, so it gets them."""
    import onnx

    proto = onnx.load(model)
    for value, array in zip(proto.graph.input, batches(samples)[0], strict=True):
        for dim, size in zip(value.type.tensor_type.shape.dim, array.shape, strict=True):
            dim.dim_value = size
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = batch
    onnx.save(proto, output)


def with_batch(path: Path, batch: int) -> Path | bytes:
    """The model of `fix_shapes`, for another size of batch."""
    if batch == 1:
        return path
    import onnx

    proto = onnx.load(path)
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = batch
    del proto.graph.value_info[:]
    return bytes(proto.SerializeToString())


def onnx_session(
    path: Path | bytes, threads: int, configure: Callable[[Any], None] | None = None
) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if configure:
        configure(options)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def onnx_infer(session: Any) -> Infer:
    names = [value.name for value in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def onnx_reader(names: list[str], chosen: list[Tensors]) -> Any:
    """A CalibrationDataReader."""
    feeds = (dict(zip(names, map(np.array, batch), strict=True)) for batch in chosen)
    return SimpleNamespace(get_next=lambda: next(feeds, None))


class OnnxRuntimeFloat:
    peer: ClassVar[str] = "ONNX Runtime fp32"
    packages: ClassVar[tuple[str, ...]] = ("onnxruntime",)
    name = "ort-fp32"

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        path = folder / "fp32.onnx"
        if not path.exists():
            with completing(path) as partial:
                fix_shapes(model, samples, partial)
        return path

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        return onnx_infer(onnx_session(with_batch(path, batch), threads))


@dataclass(frozen=True)
class OnnxRuntime:
    """Static quantization with weights per channel, after the recommended pre-processing."""

    peer: ClassVar[str] = "ONNX Runtime"
    packages: ClassVar[tuple[str, ...]] = ("onnxruntime",)
    # A CalibrationMethod and its options. Entropy's default of 128 bins leaves it no choice.
    methods: ClassVar[dict[str, tuple[str, dict[str, float]]]] = {
        "minmax": ("MinMax", {}),
        "percentile99.999": ("Percentile", {"percentile": 99.999}),
        "percentile99.99": ("Percentile", {"percentile": 99.99}),
        "entropy": ("Entropy", {"num_bins": 2048}),
    }
    # The histogram methods hold every activation of this many samples in memory.
    samples_at_once: ClassVar[int] = 10

    method: str = "minmax"
    weight_bits: int = 7  # reduce_range, without which its AVX2 kernels saturate.
    form: str = "QDQ"
    activations: str = "u8"

    @property
    def name(self) -> str:
        return f"ort-{self.method}-{self.weight_bits}bit-{self.form.lower()}-{self.activations}"

    def calibrate(self, model: Path, samples: Tensors, output: Path) -> None:
        from onnxruntime import GraphOptimizationLevel
        from onnxruntime.quantization import calibrate

        def as_written(options: Any) -> None:
            options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL

        method, options = self.methods[self.method]
        augmented = output.with_name("augmented.onnx")
        calibrator = calibrate.create_calibrator(
            model, None, str(augmented), calibrate.CalibrationMethod[method], extra_options=options
        )
        # Its own session takes every core, whatever the process's affinity.
        calibrator.infer_session = onnx_session(augmented, usable_cpus(), as_written)
        augmented.unlink()
        names = [value.name for value in calibrator.infer_session.get_inputs()]
        chosen = batches(samples)
        for start in range(0, len(chosen), self.samples_at_once):
            chunk = chosen[start : start + self.samples_at_once]
            calibrator.collect_data(onnx_reader(names, chunk))
        calibrate.save_tensors_data(calibrator.compute_data(), output)

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        from onnxruntime import quantization

        simplified = folder / "simplified.onnx"
        ranges = folder / f"ranges-{self.method}.json"
        path = folder / f"{self.name}.onnx"
        if not simplified.exists():
            fixed = with_channel_scales(OnnxRuntimeFloat().prepare(model, samples, folder))
            with completing(simplified) as partial:
                # Symbolic inference is for shapes that ONNX's own cannot follow. These are static.
                quantization.quant_pre_process(fixed, partial, skip_symbolic_shape=True)
        if not ranges.exists():
            with completing(ranges) as partial:
                self.calibrate(simplified, samples, partial)
        if not path.exists():
            types = {"u8": quantization.QuantType.QUInt8, "s8": quantization.QuantType.QInt8}
            with completing(path) as partial:
                quantization.quantize_static(
                    simplified,
                    partial,
                    quant_format=quantization.QuantFormat[self.form],
                    per_channel=True,
                    reduce_range=self.weight_bits == 7,
                    activation_type=types[self.activations],
                    calibrate_method=quantization.CalibrationMethod[self.methods[self.method][0]],
                    calibration_cache_path=ranges,
                )
        return path

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        def without_saturation(options: Any) -> None:
            options.add_session_config_entry("session.x64quantprecision", "1")

        configure = without_saturation if self.weight_bits == 8 else None
        return onnx_infer(onnx_session(with_batch(path, batch), threads, configure))


@dataclass(frozen=True)
class OnnxRuntimeTransformer:
    """Its transformer optimiser, then int8 in the matmuls alone: with dynamic ranges, which it
    recommends for transformers, or with static ones."""

    peer: ClassVar[str] = OnnxRuntime.peer
    packages: ClassVar[tuple[str, ...]] = OnnxRuntime.packages

    family: str  # The optimiser's `model_type`.
    heads: int
    width: int
    dynamic: bool

    @property
    def name(self) -> str:
        return f"ort-{self.family}-{'dynamic' if self.dynamic else 'qdq'}"

    def optimize(self, model: Path, samples: Tensors, output: Path) -> None:
        from onnxruntime import GraphOptimizationLevel
        from onnxruntime.transformers import fusion_options, optimizer

        # The optimiser's own first stage, which would import PyTorch.
        def fold_constants(options: Any) -> None:
            options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = str(output)

        # A newer opset wraps Softmax in reshapes, which would hide the attention from it.
        source = model if self.dynamic else with_channel_scales(model).SerializeToString()
        onnx_session(source, 1, fold_constants)
        fusions = fusion_options.FusionOptions(self.family)
        fusions.enable_attention = self.dynamic  # Its only int8 form.
        # Its patterns look for the arithmetic on shapes, so those are fixed afterwards.
        fused = optimizer.optimize_model(
            str(output), self.family, self.heads, self.width, fusions, opt_level=0
        )
        fused.save_model_to_file(str(output))
        fix_shapes(output, samples, output)

    def quantize(self, model: Path, samples: Tensors, output: Path) -> None:
        import onnx
        from onnxruntime import quantization

        # ONNX cannot infer the types that the fused ops write.
        untyped = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        options = {"per_channel": True, "reduce_range": True, "extra_options": untyped}
        if self.dynamic:
            quantization.quantize_dynamic(model, output, ["MatMul", "Gemm", "Attention"], **options)
            return
        names = [value.name for value in onnx.load(model).graph.input]
        quantization.quantize_static(
            model,
            output,
            onnx_reader(names, batches(samples)),
            quantization.QuantFormat.QDQ,
            ["MatMul", "Conv"],
            activation_type=quantization.QuantType.QUInt8,
            **options,
        )

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        path = folder / f"{self.name}.onnx"
        if not path.exists():
            with completing(path) as partial:
                fused = partial.with_name("fused.onnx")
                self.optimize(model, samples, fused)
                self.quantize(fused, samples, partial)
        return path

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        return onnx_infer(onnx_session(with_batch(path, batch), threads))


@dataclass(frozen=True)
class OpenVino:
    """Post-training quantization by NNCF. The defaults here are NNCF's own for a CNN."""

    peer: ClassVar[str] = "OpenVINO"
    packages: ClassVar[tuple[str, ...]] = ("openvino", "nncf")

    preset: str = "performance"
    overflow_fix: str = "first_layer_only"  # Which layers get 7-bit weights.
    bias_correction: str = "fast"
    transformer: bool = False  # NNCF's `model_type`.

    @property
    def name(self) -> str:
        name = f"nncf-{self.preset}-fix_{self.overflow_fix}-bias_{self.bias_correction}"
        return f"{name}-transformer" if self.transformer else name

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        path = folder / self.name / "model.xml"
        if not path.exists():
            with completing(path.parent) as partial:
                self.quantize(model, samples, partial / path.name)
        return path

    def quantize(self, model: Path, samples: Tensors, output: Path) -> None:
        import nncf
        import openvino

        chosen = batches(samples)
        # Unlike read_model, this folds BatchNorm, without which there is no bias to correct.
        network = openvino.convert_model(model, input=[list(array.shape) for array in chosen[0]])
        quantized = nncf.quantize(
            network,
            nncf.Dataset(chosen, lambda batch: list(map(np.array, batch))),
            preset=nncf.QuantizationPreset(self.preset),
            model_type=nncf.ModelType.TRANSFORMER if self.transformer else None,
            subset_size=len(chosen),
            fast_bias_correction=self.bias_correction != "full",
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix(self.overflow_fix),
                disable_bias_correction=self.bias_correction == "none",
            ),
        )
        openvino.save_model(quantized, output, compress_to_fp16=False)

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        import openvino

        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        core = openvino.Core()
        network = core.read_model(path)
        if batch > 1:
            network.reshape({port: [batch, *list(port.shape)[1:]] for port in network.inputs})
        request = core.compile_model(network, "CPU", config).create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]
