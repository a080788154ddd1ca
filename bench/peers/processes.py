"""Runs each contender in a process of its own, so that none can crash or slow another."""

import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


class ContenderError(Exception):
    """A runtime gave no result. `outcome` is a word for a table, and the message says why."""

    def __init__(self, outcome: str, reason: str) -> None:
        super().__init__(f"{outcome}: {reason}")
        self.outcome = outcome


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def noting_failure(model: str, name: str, failures: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except ContenderError as error:
        progress(f"{model}: {name} {error}")
        failures[name] = error.outcome


def discard_stdout() -> None:
    """The quantizers draw progress bars there, where our table goes."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Child(ProcessPoolExecutor):
    """One process, which sleeps between calls and keeps what they have loaded."""

    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), discard_stdout)

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            return self.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise ContenderError("crashed", "its process died") from error
        except Exception as error:
            raise ContenderError("failed", f"{type(error).__name__}: {error}") from error


def isolated(function: Callable[..., Result], *arguments: object) -> Result:
    with Child() as child:
        return child.call(function, *arguments)


def command(program: Path, *arguments: object) -> dict[str, Any]:
    """Runs one of qrt's commands with --json, and returns what it printed."""
    words = [str(word) for word in (program.absolute(), *arguments, "--json")]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        outcome = "crashed" if done.returncode < 0 else "failed"
        raise ContenderError(outcome, f"{' '.join(words)}\n{done.stderr.strip()}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result
