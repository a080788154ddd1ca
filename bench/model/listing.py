"""Reads the machine code of an object file."""

import re
import subprocess
import sys
from pathlib import Path

Code = dict[int, str]  # Instructions by address.


def output_of(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def read_functions(file: Path) -> dict[str, Code]:
    listing = output_of(["objdump", "--disassemble", "--no-show-raw-insn", str(file)])
    functions = {}
    for name, body in re.findall(r"<([\w.]+)>:\n((?:.+\n)+)", listing):
        lines = re.findall(r"^ *([0-9a-f]+):\t([^#\n]*)", body, re.MULTILINE)
        functions[name] = {int(address, 16): text.strip() for address, text in lines}
    return functions


def loops_with(mnemonic: str, code: Code) -> list[list[str]]:
    """Each run of code with that instruction, whose one jump goes back to its start."""
    loops = []
    for address, text in code.items():
        if jump := re.match(r"(j\w+) +([0-9a-f]+) ", text):
            body = [line for at, line in code.items() if int(jump[2], 16) <= at < address]
            if any(mnemonic in line for line in body) and not any(line[0] == "j" for line in body):
                loops.append([*body, f"{jump[1]} start"])
    return loops
