"""The fuzzers' first inputs, format by format. A seed is a dictionary of files; see fuzz.h."""

import re
import struct
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
FIXTURES = TESTS / "fixtures"
DATA = FIXTURES / "data"
STATISTICS = FIXTURES / "statistics"
FIRST = ""  # The name of the file that the target is given.

CONFIGS = [
    "preprocess: imagenet\n",
    "preprocess: yolo\nfill: 7\nlayout: nchw\n",
    "resize: 6x5\ncrop: 4\nfilter: bicubic\nchannels: bgr\nscale: 1/255\nmean: [.1, .2, .3]\n",
    "preprocess: tf\nskip-bad: true\nlabel-offset: 1\nsplit: 50%\nseed: 3\nstd: 2\n",
    "preprocess: unit\nshape: {x: 1x3xHx4}\ndim:\n  H: 1..9\noutputs: [a, b]\nmax-loss: 30dB\n"
    "exclude: ['a*', conv]\ndisable: widen\nmetric: top5\nranges: mse\niou: 0.5\nthreads: 2\n"
    "data: [x=a.npy]\nfeature: {x: x}\nraw-type: u8\nmax-time: 5\ntarget: vnni\n",
]
LISTS = [
    "a.png 0\nb.npy 2\n",
    'A title\n\nfile,size,label\n"a.png",3,cat\n# None\nb.npy,4,dog\n',
    "x;z\r\nb.npy;c.npy\r\n",
    "a.png\nb.npy\n",
]
LABELS = ["cat\ndog\nemu\n", "0: cat\n1: dog\n2: emu, large\n", "b.npy\t1\na.png\t2\n", "1\n0\n"]
REQUESTS = [
    b'{"id":"a","inputs":[{"name":"x","datatype":"FP32","shape":[1,3,4,4],"data":[%s]}]}'
    % b",".join([b"[0.5,1,-2]"] * 16),
    b'{"inputs":[{"name":"x","datatype":"UINT8","shape":[1,2,3],"data":[1,2,3,4,5,6]}],'
    b'"outputs":[{"name":"y","parameters":{"binary_data":true}}]}',
    b'{"inputs":[{"name":"x","datatype":"FP32","shape":[2,3,4,4],"parameters":'
    b'{"binary_data_size":384}}],"parameters":{"binary_data_output":true}}\n' + bytes(384),
]


def join(seed):
    others = (f"\n#file {name}\n".encode() + seed[name] for name in seed if name != FIRST)
    return seed[FIRST] + b"".join(others)


def files(folder, *patterns):
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def flags_of(model):
    """Those that the fixture's test imports it with."""
    notes = model.with_suffix(".npz")
    if not notes.exists():
        return []
    with zipfile.ZipFile(notes) as archive:
        found = "options.npy" in archive.namelist()
        return archive.read("options.npy").split(b"\n", 1)[1].decode().split() if found else []


def model_seed(model):
    if model.is_dir():
        seed = {path.name: path.read_bytes() for path in files(model, "variables/*")}
        seed[FIRST] = (model / "saved_model.pb").read_bytes()
    elif model.suffix == ".keras":  # As a folder, in which no checksum guards the description.
        with zipfile.ZipFile(model) as archive:
            seed = {name: archive.read(name) for name in archive.namelist()}
        seed[FIRST] = seed.pop("metadata.json")
    else:
        seed = {FIRST: model.read_bytes()}
    if model.suffix == ".xml":
        seed["model.bin"] = model.with_suffix(".bin").read_bytes()
    flags, options = flags_of(model), {}
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        options.setdefault(flag[2:], []).append(value)
    if options:
        seed["options.yaml"] = "".join(f"{key}: {options[key]}\n" for key in options).encode()
    return seed


def models(*patterns):
    return [model_seed(model) for model in files(FIXTURES, *patterns)]


def compile_plan(qrt, model, plan, *flags):
    command = [qrt, "compile", model, "-o", plan, "--threads", "1", *flags]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def plans(qrt):
    """The stored ones, and small ones with loops, branches and dynamic shapes."""
    found = [{FIRST: path.read_bytes()} for path in files(TESTS, "plans/v*/*.qplan")]
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan")
        for model in files(FIXTURES, "onnx_*/*.onnx", "general/*.onnx", "transformers/op_a*.onnx"):
            precision = "int8" if "quantized" in model.parent.name else "fp32"
            if compile_plan(qrt, model, plan, "--precision", precision, *flags_of(model)):
                found.append({FIRST: plan.read_bytes()})
    return found


def statistics():
    stored = (STATISTICS / "v1.stats").read_bytes()
    body = zlib.decompress(stored[24:])
    body = re.sub(b"\0{24,65535}", lambda run: struct.pack("<4sH", b"ZERO", len(run[0])), body)
    return [{FIRST: stored}, {FIRST: stored[:16] + b"UNPACKED" + body}]


def field(number, content):
    size, length = len(content), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def tfrecord(**features):
    """Two examples. The target puts the checksums in."""
    entries = (field(1, field(1, key.encode()) + field(2, features[key])) for key in features)
    example = field(1, b"".join(entries))
    return 2 * (struct.pack("<Q4s", len(example), b"MEND") + example + bytes(4))


def tfrecords():
    label, z = field(3, field(1, b"\2")), field(3, field(1, b"\1\2\3"))
    png = field(1, field(1, (DATA / "palette.png").read_bytes()))
    return [
        tfrecord(x=field(2, field(1, bytes(192))), z=z, label=label),
        tfrecord(image=png, label=label),
        tfrecord(image_raw=field(1, field(1, bytes(48)))),
    ]


def with_configs(contents):
    return [{FIRST: one, "options.yaml": text.encode()} for one in contents for text in CONFIGS[:3]]


def data(*patterns):
    return with_configs(path.read_bytes() for path in files(DATA, *patterns))


def texts():
    named = {"a.png": "palette.png", "b.npy": "floats.npy", "c.npy": "integers.npy"}
    samples = {name: (DATA / source).read_bytes() for name, source in named.items()}
    samples["b.npy"] = samples["b.npy"].replace(b"(2, 3", b"(1, 3")[:-192]
    return [
        {FIRST: text.encode(encoding), "labels": labels.encode(), "options.yaml": config.encode()}
        | samples
        for text, labels in zip(LISTS, LABELS, strict=True)
        for config, encoding in zip(CONFIGS, ["utf-8"] * 4 + ["utf-16"], strict=True)
    ]


def plain(contents):
    return [{FIRST: one if isinstance(one, bytes) else one.read_bytes()} for one in contents]


def formats(qrt):
    """Each format's target, and a function that makes its seeds."""
    return {
        "plan": ("plan", lambda: plans(qrt)),
        "statistics": ("statistics", statistics),
        "onnx": ("onnx", lambda: models("*/*.onnx")),
        "graphdef": ("tensorflow", lambda: models("tensorflow/*.pb")),
        "savedmodel": ("tensorflow", lambda: models("tensorflow/*/")),
        "tflite": ("tflite", lambda: models("tflite/*.tflite")),
        "openvino": ("openvino", lambda: models("openvino/*.xml")),
        "keras": (
            "keras",
            lambda: models("keras/*.keras") + plain(files(FIXTURES, "keras/s*3.keras")),
        ),
        "h5": ("keras", lambda: models("keras/*.h5")),
        "npy": ("data", lambda: data("*.npy")),
        "npz": ("data", lambda: data("*.npz")),
        "idx": ("data", lambda: data("*.idx*")),
        "tfrecord": ("data", lambda: with_configs(tfrecords())),
        "jpeg": ("data", lambda: data("*.jpg")),
        "png": ("data", lambda: data("*.png")),
        "bmp": ("data", lambda: data("*.bmp")),
        "text": ("text", texts),
        "edge-npy": ("programs", lambda: plain(files(DATA, "*.npy"))),
        "netpbm": ("programs", lambda: plain(files(DATA, "*.p[gp]m"))),
        "request": ("programs", lambda: plain(REQUESTS)),
    }
