#!/usr/bin/env python3
"""Model the inner loops of the VNNI gemm kernels with llvm-mca, from a build's objects.

A loop's share of peak is the cycles that its multiplies alone would take on the modelled CPU, over
the cycles that the whole loop takes. A spill is any access to the stack, or any store, in the loop.

No loop may spill. A loop must reach the limit unless its tile is too small to, whatever the code:
with one row, or one register of columns, it has more loads than multiplies, and is bound by them.

Exits with 1 if a loop falls short, and with 77 if the build has no x86 kernels to model.
"""

import argparse
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from listing import Code, loops_with, output_of, read_functions

LIMIT = 0.90
ITERATIONS = 300
EXIT_SKIPPED = 77
MULTIPLY = "vpdpbusd"


@dataclass(frozen=True)
class Target:
    path: str
    cpu: str
    panel_registers: int


TARGETS = (
    Target("avx512", "icelake-server", 1),
    Target("avx512", "sapphirerapids", 1),
    Target("avxvnni", "alderlake", 2),
)


@dataclass(frozen=True)
class Tile:
    rows: int
    panels: int
    code: Code


def read_tiles(file: Path) -> list[Tile]:
    tiles = [
        Tile(int(size[1]), int(size[2]), code)
        for name, code in read_functions(file).items()
        if (size := re.fullmatch(r"tile_(\d+)x(\d+)", name))
    ]
    if not tiles:
        sys.exit(f"{file} has no function named tile_ROWSxPANELS")
    return tiles


def count_spills(loop: list[str], tile: Tile) -> int:
    has_frame = any(re.fullmatch(r"mov +%rsp,%rbp", line) for line in tile.code.values())
    stack = r"\(%r[sb]p" if has_frame else r"\(%rsp"
    return sum(bool(re.search(rf"{stack}|^v?mov.*\)$", line)) for line in loop)


def model_cycles(mca: str, cpu: str, code: list[str]) -> float:
    """In the steady state: the difference of two runs leaves out the pipeline's filling."""
    totals = []
    for iterations in (ITERATIONS, 2 * ITERATIONS):
        command = [mca, "-mtriple=x86_64", f"-mcpu={cpu}", f"-iterations={iterations}"]
        report = output_of(command, "\n".join(["start:", *code, ""]))
        totals.append(int(re.findall(r"Total Cycles: +(\d+)", report)[0]))
    return (totals[1] - totals[0]) / ITERATIONS


def multiply_cycles(mca: str, target: Target) -> float:
    """What one multiply takes, among enough independent ones to hide its latency."""
    prefix, register = ("{vex} ", "%ymm") if target.path == "avxvnni" else ("", "%zmm")
    code = [f"{prefix}{MULTIPLY} {register}14,{register}15,{register}{i}" for i in range(14)]
    return model_cycles(mca, target.cpu, code) / len(code)


def check_target(mca: str, target: Target, file: Path) -> bool:
    peak = multiply_cycles(mca, target)
    print(f"\n{target.path} on {target.cpu}, where a multiply takes {peak:.2f} cycles")
    print("  tile  instructions  multiplies  cycles  of peak  spills")
    passed = True
    for tile in read_tiles(file):
        name = f"{tile.rows}x{16 * tile.panels}"
        loops = loops_with(MULTIPLY, tile.code)
        if not loops:
            sys.exit(f"{file}: the {name} tile has no inner loop")
        held = tile.rows > 1 and tile.panels * target.panel_registers > 1
        for loop in loops:
            multiplies = sum(MULTIPLY in line for line in loop)
            cycles = model_cycles(mca, target.cpu, loop)
            share, spills = multiplies * peak / cycles, count_spills(loop, tile)
            failed = spills > 0 or (held and share < LIMIT)
            verdict = "FAILED" if failed else "ok" if held else "bound by loads"
            print(
                f"{name:>6}{len(loop):14}{multiplies:12}{cycles:8.1f}{share:9.0%}{spills:8}"
                f"  {verdict}"
            )
            passed = passed and not failed
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="a Release build folder, with qrt_kernels built")
    parser.add_argument("--mca", default="llvm-mca-19", help="the llvm-mca to run")
    arguments = parser.parse_args()
    objects = arguments.build / "kernels/CMakeFiles/qrt_kernels.dir/gemm"
    if not (objects / "scalar.c.o").exists():
        sys.exit(f"{objects} has no objects; build the target qrt_kernels first")
    if not (objects / "avx2.c.o").exists():
        print("SKIPPED: this build is not for x86-64")
        return EXIT_SKIPPED
    for program in (arguments.mca, "objdump"):
        if not shutil.which(program):
            sys.exit(f"{program} is not installed")
    results = [check_target(arguments.mca, t, objects / f"{t.path}.c.o") for t in TARGETS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
