"""What the scripts share on the command line and in their output."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

import sentences
from peers import describe_machine
from suite import Model, existing_path, model_named


def add_common_arguments(parser: argparse.ArgumentParser, default: list[Model]) -> None:
    names = ", ".join(model.name for model in default)
    parser.add_argument("folder", type=existing_path, help="the folder that export.py wrote")
    parser.add_argument(
        "models", nargs="*", type=model_named, default=default, help=f"default: {names}"
    )
    parser.add_argument(
        "--data", type=existing_path, required=True, help="list of photographs to calibrate on"
    )
    qrt = parser.add_mutually_exclusive_group()
    qrt.add_argument(
        "--bin", type=Path, default="build/bin", help="folder of qrt and qbench (%(default)s)"
    )
    qrt.add_argument("--peers-only", action="store_true", help="leave qrt out")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")


def parse_arguments(parser: argparse.ArgumentParser, programs: Sequence[str]) -> argparse.Namespace:
    """Checks at once what would otherwise fail after minutes of work."""
    arguments = parser.parse_intermixed_args()
    for model in arguments.models:
        if not model.path(arguments.folder).is_file():
            parser.error(f"there is no {model.path(arguments.folder)}; run export.py first")
    for program in () if arguments.peers_only else programs:
        if not os.access(arguments.bin / program, os.X_OK):
            parser.error(f"there is no {arguments.bin / program}; build it, or give --bin")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    return arguments


def calibration_flags(model: Model, options: argparse.Namespace) -> list[object]:
    if model.tokens:
        return ["--data", sentences.folder_of(model.path(options.folder), "calibrate")]
    return ["--data", options.data, *model.preprocessing.flags()]


def positive(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, found '{text}'")
    return int(text)


def print_table(rows: Sequence[dict[str, str]]) -> None:
    """Prints Markdown. The columns are the rows' keys, in order of appearance."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print(f"| {' | '.join(map(str.ljust, line, widths))} |")
    print()


def finish(
    results: dict[str, object], json_path: Path | None, packages: Sequence[str] = ()
) -> None:
    machine = describe_machine(packages)
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    if json_path:
        json_path.write_text(json.dumps({"machine": machine, **results}, indent=2) + "\n")
