"""Seconds to export a 1 GB image and to load it again, beside each library's own copy."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import command, tessera

SIDE = 16384


def seconds(*words: object) -> float:
    """Until the data are on the disk, as Tessera's are before it names a file."""
    start = time.perf_counter()
    subprocess.run(list(map(str, words)), check=True, capture_output=True)
    subprocess.run(["sync"], check=True)
    return time.perf_counter() - start


def seconds_to_copy(tool: str, path: Path, copy: Path) -> float:
    script = "import sys, numpy; numpy.save(sys.argv[2], numpy.load(sys.argv[1]))"
    taken = seconds(*([sys.executable, "-c", script] if tool == "numpy" else [tool]), path, copy)
    copy.unlink()
    return taken


def seconds_to_load(path: Path) -> float:
    """From the line that a job prints before reading its input, to its complaint about a mask."""
    missing = path.with_name("no-mask.npy")
    job = command("restore", path, "--mask", missing, "-o", path.with_name("unused.h5"))
    with subprocess.Popen(job, stderr=subprocess.PIPE, text=True) as process:
        times = [
            time.perf_counter()
            for line in process.stderr or []
            if re.match("Memory|tessera: error", line)
        ]
    return times[1] - times[0]


def seconds_to_save(path: Path) -> float:
    """Half the time of a checkpoint, which here holds two such images and their checksums."""
    output = path.with_name("stopped.h5")
    job = "--prior gaussian:1 --noise 1 --method ula --draws 1 --burn-in 0 --thin 1 --time-limit 0s"
    tessera("restore", path, *job.split(), "-o", output, status=75)
    events = map(json.loads, Path(f"{output}.log").read_text().splitlines())
    return next(float(event["seconds"]) for event in events if event["event"] == "checkpoint") / 2


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result = folder / "image.h5"
        seconds(
            *command(
                "simulate",
                "--scene",
                "stars",
                "--size",
                f"{SIDE}x{SIDE}",
                "--noise",
                1,
                "-o",
                result,
            )
        )
        small = folder / "small.h5"
        seconds(*command("simulate", "--size", "8x8", "-o", small))
        launch = min(seconds(*command("export", small, "-o", folder / "s.npy")) for _ in range(3))
        print(f"The program takes {launch:.1f} s to start, which is taken off its times")
        print("| Format | Read | Write | Copy | With |")
        for extension, tool in (
            ("h5", "h5repack"),
            ("fits", "fitscopy"),
            ("tif", "gdal_translate"),
            ("npy", "numpy"),
        ):
            path, copy = result.with_suffix(f".{extension}"), folder / f"copy.{extension}"
            export = command("export", result, "-o", path)
            if path == result:
                write = seconds_to_save(path)
            else:
                write = min(seconds(*export) for _ in range(3)) - launch
            read = min(seconds_to_load(path) for _ in range(3))
            copying = min(seconds_to_copy(tool, path, copy) for _ in range(3))
            print(f"| {extension} | {read:.1f} | {write:.1f} | {copying:.1f} | {tool} |")


if __name__ == "__main__":
    main()
