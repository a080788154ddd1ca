#!/usr/bin/env python3
"""Count what the AMX gemm does on each layer of ResNet-50 and BERT, on any x86-64 CPU.

Fill is a layer's multiply-adds, over all that its tile products could have done. Loads and the
epilogue's instructions are for each product. Nothing is timed.

Exits with 1 if a model misses a limit, and with 77 if the build has no AMX kernels to count.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from listing import loops_with, output_of, read_functions

LEAST_ON_TILES, LEAST_FILL, MOST_LOADS = 0.99, 0.80, 1.10
PRODUCT_MACS = 16 * 16 * 64
EXIT_SKIPPED = 77


class Layer(NamedTuple):
    times: int
    height: int  # Of the output, as is the width.
    width: int
    depth: int
    columns: int
    window: int = 1
    stride: int = 1
    epilogue: str = "u8"  # A function of epilogues.c.


def stage(size: int, depth: int, narrow: int, blocks: int, stride: int) -> list[Layer]:
    """ResNet's bottlenecks at one size. In the first, the shortcut does the adding."""
    wide, before = 4 * narrow, size * stride
    return [
        Layer(1, before, before, depth, narrow),
        Layer(1, size, size, narrow, narrow, 3, stride),
        Layer(1, size, size, narrow, wide),
        Layer(1, size, size, depth, wide, 1, stride, "u8_residual"),
        Layer(blocks - 1, size, size, wide, narrow),
        Layer(blocks - 1, size, size, narrow, narrow, 3),
        Layer(blocks - 1, size, size, narrow, wide, epilogue="u8_residual"),
    ]


MODELS = {
    "ResNet-50": [
        Layer(1, 112, 112, 3, 64, 7, 2),
        *stage(56, 64, 64, 3, 1),
        *stage(28, 256, 128, 4, 2),
        *stage(14, 512, 256, 6, 2),
        *stage(7, 1024, 512, 3, 2),
        Layer(1, 1, 1, 2048, 1000, epilogue="f32"),
    ],
    "BERT-base at 128 tokens": [
        Layer(36, 1, 128, 768, 768),
        Layer(12, 1, 128, 768, 768, epilogue="f32_residual"),
        Layer(12, 1, 128, 768, 3072, epilogue="f32"),
        Layer(12, 1, 128, 3072, 768, epilogue="f32_residual_rows"),
    ],
}


def piece_instructions(file: Path) -> dict[str, int]:
    found = {name: loops_with("vcvtdq2ps", code) for name, code in read_functions(file).items()}
    if odd := [name for name, loops in found.items() if len(loops) != 1]:
        sys.exit(f"{file}: {odd[0]} is not one straight loop; is this a Release build?")
    return {name: len(loop) for name, (loop,) in found.items()}


def ratios(counts: Counter[str]) -> tuple[float, float, float]:
    """The fill, and the loads and instructions for each product."""
    products = counts["products"]
    fill = (counts["macs"] - counts["vector_macs"]) / (products * PRODUCT_MACS)
    return fill, counts["loads"] / products, counts["instructions"] / products


def print_row(label: str, counts: Counter[str]) -> None:
    cells = "  on vectors"
    if counts["products"]:
        fill, loads, instructions = ratios(counts)
        cells = f"{fill:8.1%}{loads:7.2f}{instructions:10.1f}{counts['gathered_bytes'] >> 10:13}"
    print(f"{label:53}{counts['macs'] / 1e6:8.1f}{cells}")


def check_model(name: str, program: Path, instructions: dict[str, int]) -> bool:
    print(f"\n{name}")
    print(
        "times   output   channels  window  form                  MMAC"
        "    fill  loads  epilogue  gathered KB"
    )
    total: Counter[str] = Counter()
    for times, *sizes, epilogue in MODELS[name]:
        counts = Counter[str](json.loads(output_of([str(program), *map(str, sizes)])))
        counts["instructions"] = counts["pieces"] * instructions[epilogue]
        total.update({key: times * count for key, count in counts.items()})
        height, width, depth, columns, window, stride = sizes
        shape = f"{height:5}x{width:<3}{depth:6}>{columns:<4}{window:4}x{window}/{stride}"
        print_row(f"{times:5}{shape}  {epilogue}", counts)
    print_row("  all", total)
    on_tiles = 1 - total["vector_macs"] / total["macs"]
    if on_tiles < LEAST_ON_TILES:
        print(f"FAILED: only {on_tiles:.0%} of the work is on tiles")
        return False
    fill, loads, _ = ratios(total)
    passed = fill >= LEAST_FILL and loads <= MOST_LOADS
    limits = f"a fill of at least {LEAST_FILL:.0%}, and at most {MOST_LOADS} loads"
    print(f"{'ok' if passed else 'FAILED'}: the limits are {limits}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="a Release build folder, with count_tiles built")
    build = parser.parse_args().build
    objects = build / "bench/model/CMakeFiles/amx_epilogues.dir"
    if not objects.exists() and (build / "bench/model").exists():
        print("SKIPPED: this build is not for x86-64")
        return EXIT_SKIPPED
    program = build / "bin/count_tiles"
    if not program.exists():
        sys.exit(f"{program} is missing; build the target count_tiles first")
    instructions = piece_instructions(objects / "epilogues.c.o")
    results = [check_model(name, program, instructions) for name in MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
