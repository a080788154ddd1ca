#!/usr/bin/env python3
"""Drives the fuzz targets of a build that was configured with -DQRT_FUZZ=ON.

fuzz     runs each target under libFuzzer. Its corpus stays in BUILD/fuzz for the next time.
damage   runs each format's target on truncated and altered copies of its seeds.
replay   runs one target on the given files, and says why each is refused.
check    is what CI runs: the findings in found/, and a little of the first two.

The exit status is 1 after any crash, hang or leak. The input is then in BUILD/fuzz/findings.
"""

import argparse
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import seeds

FOUND = Path(__file__).resolve().with_name("found")
BATCH = 500
# A larger allocation fails, as on a small machine.
SANITIZER = "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32"


class Bench:
    def __init__(self, build, folder):
        self.program, self.qrt = build / "bin/fuzz", build / "bin/qrt"
        self.store, self.folder = build / "fuzz", folder
        self.formats = seeds.formats(self.qrt)
        self.made = {}
        (self.store / "findings").mkdir(parents=True, exist_ok=True)
        (folder / "programs").mkdir()
        flags = ["--precision", "fp32", "--preprocess", "unit"]
        model, plan = seeds.STATISTICS / "model.onnx", folder / "programs/model.qplan"
        assert seeds.compile_plan(self.qrt, model, plan, *flags)

    def targets(self):
        return list(dict.fromkeys(target for target, _ in self.formats.values()))

    def seeds_of(self, name):
        if name not in self.made:
            self.made[name] = self.formats[name][1]()
        return self.made[name]

    def run(self, target, *arguments, **variables):
        """Whether it ended well, and its log."""
        variables |= {"QRT_FUZZ_TARGET": target, "ASAN_OPTIONS": SANITIZER}
        variables |= {"UBSAN_OPTIONS": "print_stacktrace=1", "OMP_NUM_THREADS": "1"}
        prefix = f"-artifact_prefix={self.store}/findings/{target}-"
        flags = [prefix, "-timeout=0", "-report_slow_units=3600", "-print_final_stats=1"]
        result = subprocess.run(
            [self.program, *flags, *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            stderr=subprocess.PIPE,
            check=False,
        )
        for path in seeds.files(self.folder, "*", "variables/*"):  # A crash leaves its files.
            if path.is_file():
                path.unlink()
        return result.returncode == 0, result.stderr.decode(errors="replace")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show_fault(log):
    start = re.search(r"^.*(ERROR|runtime error|FAULT)", log, re.MULTILINE)
    lines = re.sub(r" \(BuildId.*", "", log[start.start() if start else -2000 :]).splitlines()
    lines = [line for line in lines if "fuzzer::" not in line and "libc" not in line]
    print(*lines[:16], *re.findall("Test unit written to .*", log), sep="\n", flush=True)


def last_number(pattern, log):
    return int((re.findall(pattern, log) or [0])[-1])


def write_inputs(folder, inputs, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{prefix}{number}" for number in range(len(inputs))]
    for path, files in zip(paths, inputs, strict=True):
        path.write_bytes(seeds.join(files))
    return paths


def fuzz(bench, target, corpus, *flags):
    for name, (its_target, _) in bench.formats.items():
        if its_target == target:
            write_inputs(corpus, bench.seeds_of(name), f"{name}-")
    cpu, start = cpu_seconds(), time.monotonic()
    well, log = bench.run(target, "-len_control=0", *flags, corpus)
    runs = last_number(r"number_of_executed_units: (\d+)", log)
    print(
        f"{target}: {runs} runs in {time.monotonic() - start:.0f} s, {cpu_seconds() - cpu:.0f} s "
        f"of CPU, {last_number('cov: ([0-9]+)', log)} edges: {'clean' if well else 'FAILED'}",
        flush=True,
    )
    if not well:
        show_fault(log)
    return well


def spoil(chance, content):
    """Cuts a third of the files short, and changes one to four bytes of the others."""
    if chance.random() < 1 / 3:
        return content[: chance.randrange(len(content))]
    altered = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content))
        flipped, digit = content[at] ^ 1 << chance.randrange(8), chance.choice(b"0123456789-")
        altered[at] = chance.choice([flipped, flipped, digit, content[at] ^ 255])
    return bytes(altered)


def damaged(chance, name, seed):
    spared = () if name == "text" else ("options.yaml",)
    names = [file for file in seed if seed[file] and file not in spared]
    (file,) = chance.choices(names, [len(seed[file]) ** 0.5 for file in names])
    return seed | {file: spoil(chance, seed[file])}


def damage(bench, name, count):
    chance, accepted, cpu = random.Random(name), 0, cpu_seconds()
    for done in range(0, count, BATCH):
        chosen = chance.choices(bench.seeds_of(name), k=min(BATCH, count - done))
        paths = write_inputs(bench.folder / "batch", [damaged(chance, name, one) for one in chosen])
        well, log = bench.run(bench.formats[name][0], *paths)
        if not well:
            last = Path(re.findall("Running: (.*)", log)[-1])
            kept = bench.store / f"findings/{bench.formats[name][0]}-{name}-{done}-{last.name}"
            print(f"{name}: FAILED on {shutil.copy(last, kept)}")
            show_fault(log)
            return False
        accepted += last_number(r"accepted (\d+)", log)
    print(
        f"{name}: {count} files, {count - accepted} refused, {accepted} taken, "
        f"{cpu_seconds() - cpu:.0f} s of CPU: clean",
        flush=True,
    )
    return True


def replay(bench, target, paths):
    well, log = bench.run(target, *(Path(path).resolve() for path in paths), QRT_FUZZ_VERBOSE="1")
    print(*re.findall("^(?:Running|refused): .*", log, re.MULTILINE), sep="\n")
    if not well:
        show_fault(log)
    return well


def check(bench):
    for folder in seeds.files(FOUND, "*"):
        yield replay(bench, folder.name, seeds.files(folder, "*"))
    for name in bench.formats:
        yield damage(bench, name, 50)
    for target in bench.targets():
        yield fuzz(bench, target, bench.folder / target, "-seed=1", "-runs=200")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path)
    parser.add_argument("action", choices=["fuzz", "damage", "replay", "check"])
    parser.add_argument("names", nargs="*", help="targets or formats; all if there are none")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--count", type=int, default=10000, help="of each format")
    options = parser.parse_args()
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="qrt-fuzz-", dir=memory) as folder:
        bench = Bench(options.build.resolve(), Path(folder))
        if options.action == "fuzz":
            limit = f"-max_total_time={options.seconds}"
            targets = options.names or bench.targets()
            results = [fuzz(bench, name, bench.store / name, limit) for name in targets]
        elif options.action == "damage":
            results = [damage(bench, one, options.count) for one in options.names or bench.formats]
        elif options.action == "replay":
            results = [replay(bench, options.names[0], options.names[1:])]
        else:
            results = list(check(bench))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
