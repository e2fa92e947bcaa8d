"""Time and memory against the image's size and the ranks, beside --dry-run's guess."""

import json
import re
import tempfile
import time
from pathlib import Path

from common import tessera


def main() -> None:
    print(
        "| Side | Ranks x threads | Seconds | Peak MB a rank | Dry run's time | Dry run's memory |"
    )
    with tempfile.TemporaryDirectory() as name:
        source, output = Path(name, "in.h5"), Path(name, "out.h5")
        for side, machines in (
            (1296, [(2, 1)]),
            (4096, [(1, 1), (2, 1), (1, 2)]),
        ):
            optics = ["--psf", "gaussian:1.5", "--noise", 0.02]
            tessera(
                "simulate", "--scene", "cells", "--size", f"{side}x{side}", *optics, "-o", source
            )
            for ranks, threads in machines:
                schedule = ["--draws", 2, "--sweeps", 5, "--no-calibration", "--threads", threads]
                job = ["restore", source, *optics, *schedule, "-o", output, "--restart"]
                guess = re.findall(
                    r"about (.*) of memory.* and (.*)", tessera(*job, "--dry-run", ranks=ranks)
                )[0]
                start = time.perf_counter()
                tessera(*job, ranks=ranks)
                seconds = time.perf_counter() - start
                peak = json.loads(Path(f"{output}.log").read_text().splitlines()[-1])["peak_memory"]
                measured = f"{seconds:.1f} | {peak / 1e6:.0f}"
                print(f"| {side} | {ranks} x {threads} | {measured} | {guess[1]} | {guess[0]} |")


if __name__ == "__main__":
    main()
