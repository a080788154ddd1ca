#!/usr/bin/env python3
"""Holds a build to the public surface in baseline.txt: one fact a line, none of which may change.

The facts are the shared libraries' names and symbols, each function's type, the layouts and enums
that those reach, the commands' flags and the keys of their JSON. New ones are allowed, and --update
adds them. Needs abidw, from libabigail.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BASELINE = Path(__file__).resolve().with_name("baseline.txt")
MODEL = ROOT / "tests/fixtures/statistics/model.onnx"
SAMPLES = MODEL.with_name("samples.npy")
MAY_GROW = {"qrt_port", "qrt_option"}  # The library owns them, so their size is no promise.

# Edits to the headers, and whether each breaks the surface. They show that the check can fail.
EDITS = [
    ("QRT_F32 = 1, QRT_U8,", "QRT_F32 = 1, QRT_F16, QRT_U8,", True),
    (
        "qrt_type type;\n    qrt_shape min",
        "qrt_type type;\n    size_t id;\n    qrt_shape min",
        True,
    ),
    ("size_t row_bytes;", "size_t row_bytes, planes;", True),
    ("plan, size_t threads,", "plan, int threads,", True),
    ("int64_t done, int64_t total", "int64_t done", True),
    ("QRT_I64, QRT_BOOL }", "QRT_I64, QRT_BOOL, QRT_F16 }", False),
    ("const char *help;", "const char *help, *more;", False),
]


def output(*command, folder=None):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def library_facts(build):
    for name in ("libqrt.so", "libqrt_compile.so"):
        corpus = ElementTree.fromstring(output("abidw", build / "lib" / name))
        for symbol in corpus.iter("elf-symbol"):
            yield f"symbol {corpus.get('soname')} {symbol.get('name')} {symbol.get('version')}"


def spell(types, user):
    """The type that an element refers to. Named ones have facts of their own."""
    node = types[user.get("type-id")]
    if node.tag == "pointer-type-def":
        return spell(types, node) + "*"
    if node.tag == "qualified-type-def":
        return spell(types, node) + " const"
    if node.tag == "array-type-def":
        return spell(types, node) + "".join(f"[{axis.get('length')}]" for axis in node)
    if node.tag == "function-type":
        parameters = ", ".join(spell(types, one) for one in node.iter("parameter"))
        return f"{spell(types, node.find('return'))} ({parameters})"
    if node.tag == "typedef-decl" and types[node.get("type-id")].tag == "function-type":
        return spell(types, node)
    return node.get("name")


def type_facts(functions, headers, folder):
    """The libraries carry no debug information, so a stub with a pointer to each function does."""
    pointers = "".join(f"__typeof__({name}) *to_{name};\n" for name in functions)
    (folder / "stub.c").write_text(f"#include <qrt/compile.h>\n{pointers}")
    output("cc", "-g", "-shared", "-fPIC", f"-I{headers}", "stub.c", "-o", "stub.so", folder=folder)
    (unit,) = ElementTree.fromstring(output("abidw", folder / "stub.so")).iter("abi-instr")
    types = {node.get("id"): node for node in unit}
    for node in unit.findall("var-decl"):
        yield f"function {node.get('name').removeprefix('to_')} {spell(types, node)[:-1]}"
    for node in unit.findall("enum-decl"):
        for one in node.iter("enumerator"):
            yield f"enum {node.get('name')} {one.get('name')} = {one.get('value')}"
    for node in unit.findall("class-decl[@size-in-bits]"):
        name = node.get("name")
        if name not in MAY_GROW:
            yield f"struct {name} of {int(node.get('size-in-bits')) // 8} bytes"
        for member in node.iter("data-member"):
            offset, field = int(member.get("layout-offset-in-bits")) // 8, member[0]
            yield f"struct {name} {field.get('name')} at {offset}: {spell(types, field)}"


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(".options"):  # Those are the flags.
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")


def command_facts(build, folder):
    data, one = ["--data", SAMPLES, "--samples", "2"], ["--threads", "1"]
    goal = ["--eval", SAMPLES, "--max-loss", "10dB"]
    image = ROOT / "tests/fixtures/data/colour.ppm"
    files = ["-o", "plan", "--export", "model.onnx", "--export", "model.tflite"]
    commands = {
        "qrt compile": [MODEL, *files, "--preprocess", "unit", *data, *goal, *one],
        "qrt inspect": ["plan"],
        "qrt run": ["plan", "--input", SAMPLES, *one],
        "qrt eval": ["plan", "--baseline", MODEL, *data, *one],
        "qrt-run": ["plan", "--input", image, *one],
        "qbench": ["plan", "--baseline", MODEL, "--runs", "2", "--profile", "-o", "result", *one],
        "qbench compare": ["result", "result"],
        "qbench tune": ["plan", *one],
        "qbench kernels": ["--plan", "plan"],
        "qbench check": None,  # It takes minutes, so only its flags are held.
    }
    for name, arguments in commands.items():
        program, *words = name.split()
        start = [build / "bin" / program, *words]
        for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", output(*start, "--help"), re.MULTILINE):
            yield f"flag {name} {flag}"
        if arguments:
            result = json.loads(output(*start, *arguments, "--json", folder=folder))
            yield from keys(result, f"key {name} ")


def check_the_check(functions, facts, folder):
    for old, new, breaks in EDITS:
        headers = shutil.copytree(ROOT / "include", folder / "include", dirs_exist_ok=True)
        (header,) = (path for path in headers.glob("qrt/*.h") if old in path.read_text())
        header.write_text(header.read_text().replace(old, new))
        lost = facts - set(type_facts(functions, headers, folder))
        assert bool(lost) == breaks, f"after the edit to '{new}', the check lost {lost}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("--update", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, symbols = Path(name), set(library_facts(options.build))
        functions = [fact.split()[2] for fact in symbols]
        types = set(type_facts(functions, ROOT / "include", folder))
        check_the_check(functions, types, folder)
        facts = symbols | types | set(command_facts(options.build, folder))
    promised = set(BASELINE.read_text().splitlines())
    for fact in sorted(promised - facts):
        print(f"no longer true: {fact}")
    print(f"{len(promised & facts)} facts hold, and {len(facts - promised)} are new")
    if options.update:
        BASELINE.write_text("".join(f"{fact}\n" for fact in sorted(promised | facts)))
    return 1 if promised - facts else 0


if __name__ == "__main__":
    sys.exit(main())
