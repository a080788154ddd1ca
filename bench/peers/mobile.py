"""LiteRT and ncnn on models of images, behind the interface of peers.py.

Each takes its inputs over only when they change, so a race does not time that.
"""

import shutil
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cache import completing
from peers import Infer, fix_shapes
from processes import command
from suite import Floats, Tensors


@dataclass(frozen=True)
class LiteRt:
    """XNNPACK, which it applies by default, on a full-integer file that qrt exports."""

    peer: ClassVar[str] = "LiteRT"
    packages: ClassVar[tuple[str, ...]] = ("ai-edge-litert",)
    name: ClassVar[str] = "litert-xnnpack"
    # The ranges do not change its speed, so they are found in the quickest way.
    flags: ClassVar[tuple[str, ...]] = (
        *("--ranges", "minmax", "--target", "vnni"),
        *("--disable", "widen,row-ranges,compensate-rounding,correct-bias"),
    )

    qrt: Path
    batch: int = 1  # A file is for one size.

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        path = folder / f"batch{self.batch}.tflite"
        if not path.exists():
            with completing(path) as partial:
                fixed, data = partial.with_name("fixed.onnx"), partial.with_name("samples.npy")
                fix_shapes(model, samples, fixed, self.batch)
                np.save(data, samples[0][:1].repeat(self.batch, 0))
                command(
                    self.qrt, "compile", fixed, "--data", data, *self.flags, "--export", partial
                )
        return path

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(str(path), num_threads=threads)
        (port,) = interpreter.get_input_details()
        interpreter.allocate_tensors()
        output = interpreter.get_output_details()[0]["index"]
        taken = None

        def infer(inputs: Tensors) -> Floats:
            nonlocal taken
            if inputs is not taken:
                taken = inputs
                interpreter.set_tensor(port["index"], stored(port, inputs[0]))
            interpreter.invoke()
            result: Floats = interpreter.get_tensor(output)
            return result

        return infer


def stored(port: dict[str, Any], array: Any) -> Any:
    """In the port's layout and on its grid."""
    if array.shape[1:] != tuple(port["shape"][1:]):
        array = np.moveaxis(array, 1, -1)
    scale, zero_point = port["quantization"]
    return np.clip(np.rint(array / scale) + zero_point, -128, 127).astype(port["dtype"])


@dataclass(frozen=True)
class Ncnn:
    """pnnx converts the model, and ncnn's own tools calibrate and quantize it."""

    peer: ClassVar[str] = "ncnn"
    packages: ClassVar[tuple[str, ...]] = ("ncnn", "pnnx")
    tools: ClassVar[tuple[str, ...]] = ("ncnn2table", "ncnn2int8")

    bf16: bool = False  # For the tensors between int8 layers.

    @property
    def name(self) -> str:
        return f"ncnn-int8-{'bf16' if self.bf16 else 'fp32'}"

    @classmethod
    def is_installed(cls) -> bool:
        return all(map(shutil.which, cls.tools))

    def quantize(self, model: Path, samples: Tensors, folder: Path) -> None:
        def run(*words: object) -> None:
            subprocess.run(list(map(str, words)), cwd=folder, check=True, capture_output=True)

        fix_shapes(model, samples, folder / "fixed.onnx")
        np.save(folder / "image.npy", samples[0][0])
        (folder / "list.txt").write_text("image.npy\n")
        pnnx = distribution("pnnx").locate_file("pnnx/pnnx")  # Importing it would need PyTorch.
        floats = ("float.param", "float.bin")
        run(pnnx, "fixed.onnx", f"ncnnparam={floats[0]}", f"ncnnbin={floats[1]}", "fp16=0")
        shape = f"shape=[{','.join(map(str, reversed(samples[0].shape[1:])))}]"
        run(self.tools[0], *floats, "list.txt", "table", shape, "method=aciq", "type=1")
        run(self.tools[1], *floats, "int8.param", "int8.bin", "table")

    def prepare(self, model: Path, samples: Tensors, folder: Path) -> Path:
        path = folder / "int8.param"
        if not path.exists():
            with completing(path) as partial:
                self.quantize(model, samples, partial.parent)
                partial.with_suffix(".bin").replace(path.with_suffix(".bin"))
        return path

    def load(self, path: Path, threads: int, batch: int = 1) -> Infer:
        import ncnn

        if batch > 1:
            raise ValueError("the model has no batch axis")
        network = ncnn.Net()
        network.opt.use_vulkan_compute = False
        network.opt.num_threads = threads
        network.opt.use_bf16_storage = self.bf16
        if network.load_param(str(path)) or network.load_model(str(path.with_suffix(".bin"))):
            raise ValueError(f"ncnn cannot load {path}")
        taken = None
        image: Any = None

        def infer(inputs: Tensors) -> Floats:
            nonlocal taken, image
            if inputs is not taken:
                taken, image = inputs, ncnn.Mat(inputs[0][0]).clone()
            extractor = network.create_extractor()
            extractor.input(network.input_names()[0], image)
            status, output = extractor.extract(network.output_names()[0])
            if status:
                raise RuntimeError(f"ncnn failed with status {status}")
            return np.array(output, np.float32)[None]

        return infer
