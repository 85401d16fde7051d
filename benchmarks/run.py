"""Time tmaflow beside its peers: `make bench`, or `make bench CASES="dtw scale"`."""

import os
import sys
import tempfile
from pathlib import Path

import following
import growing
import headline
import mining
import places
import questions
import reading
import runways
from inputs import FOLDER
from measuring import MissingError

CASES = {
    case.__name__: case
    for case in (
        *(mining.start, reading.cat062, reading.argentina, reading.text, mining.dtw),
        *(mining.day, mining.traffic, mining.scale, mining.archive, mining.cluster),
        *(headline.headline, runways.runways, places.passes, questions.questions, growing.year),
        *(following.learn, following.predict, following.latency, following.month),
    )
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(CASES):
        sys.exit(f"No such case: {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores. Traffic is simulated unless called real, and kept in {FOLDER}.")
    missed = 0
    for name in names or CASES:
        print(f"\n{name}: {CASES[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            try:
                for figure in CASES[name](Path(scratch)):
                    print(f"  {figure}", flush=True)
                    missed += figure.missed
            except MissingError as reason:
                print(f"  skipped: {reason}")
    print(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main(sys.argv[1:])
