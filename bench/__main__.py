"""Races Perpend against its rivals at equal accuracy, and prints a Markdown table."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.races import RACES
from bench.results import HEADER


def main() -> None:
    names = ", ".join(race.name for race in RACES)
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"run the races whose names hold a word: {names}")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the generated data")
    arguments = parser.parse_args()

    words = arguments.only or [""]
    races = [race for race in RACES if any(word in race.name for word in words)]
    if not races:
        parser.error(f"no race matches; the races are {names}")

    print(HEADER)
    for race in races:
        print(race.name, file=sys.stderr)
        with TemporaryDirectory(prefix="perpend-bench-") as scratch:
            for line in race.run(np.random.default_rng(arguments.seed), Path(scratch)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
