"""The speed of `smells`, and a seeded sample of its findings to label.

python -m benchmarks.smells FOLDER... [--sample 20] [--seed 1] [--only SMELL...]
"""

import argparse
import random
import resource
import time
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

from flakeproof_shared.smells.catalog import SMELLS
from flakeproof_shared.smells.files import Reader, find_test_files


def draw(by_folder, size, generator):
    """Each folder gives one in turn, so that no single repository's habits decide the figure."""
    shuffled = [generator.sample(found, len(found)) for found in by_folder.values()]
    generator.shuffle(shuffled)
    return [found for found in chain(*zip_longest(*shuffled)) if found][:size]


def show(found, before, after):
    lines = Path(found.file).read_text(errors="replace").split("\n")
    print(f"--- {found.file}:{found.line}")
    for number in range(max(1, found.line - before), min(len(lines), found.line + after) + 1):
        if line := lines[number - 1].strip():
            print(">" if number == found.line else " ", line[:140], sep="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=SMELLS, default=list(SMELLS))
    parser.add_argument("--context", nargs=2, type=int, default=(6, 6), metavar="LINES")
    args = parser.parse_args()

    findings = {smell: defaultdict(list) for smell in SMELLS}
    reader = Reader()
    files = lines = 0
    began = time.process_time()
    for folder in args.folders:
        for file in find_test_files(folder):
            files, lines = files + 1, lines + file.read_bytes().count(b"\n")
            for found in reader.smells(file):
                findings[found.smell][folder].append(found)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{files} files, {lines} lines, {seconds:.1f} s of CPU, peak {peak:.0f} MB")
    for smell in args.only:
        print(f"=== {smell}: {sum(map(len, findings[smell].values()))} findings")
        for found in draw(findings[smell], args.sample, random.Random(args.seed)):
            show(found, *args.context)


if __name__ == "__main__":
    main()
