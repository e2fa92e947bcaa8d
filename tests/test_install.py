"""The installed package, after a move, and the examples built against it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from common import ROOT


def run(*words):
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        env={**os.environ, "LD_LIBRARY_PATH": ""},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_examples_build_and_run_against_a_moved_installation():
    build = Path(shutil.which("tessera")).parents[1]
    run("cmake", "--install", build, "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    assert str(build) not in run("ldd", prefix / "bin/tessera", prefix / "libexec/tessera")
    shutil.copytree(ROOT / "examples", "examples")
    # A library that was built with sanitizers needs them in the program too.
    flags = re.search("CMAKE_CXX_FLAGS_RELEASE:STRING=(.*)", (build / "CMakeCache.txt").read_text())
    options = [f"-DTessera_ROOT={prefix}", f"-DCMAKE_CXX_FLAGS={flags[1]}"]
    run("cmake", "-S", "examples", "-B", "built", "-G", "Ninja", *options)
    run("cmake", "--build", "built")
    run(
        prefix / "bin/tessera",
        "simulate",
        "--size",
        "64x48",
        "--psf",
        "gaussian:1",
        "--noise",
        0.02,
        "-o",
        "in.fits",
    )
    assert "Wrote out.fits" in run(
        "mpirun", "-n", 2, "built/from_files", "in.fits", "gaussian:1", "out.fits"
    )
    for name in ("own_operator", "own_likelihood", "own_denoiser"):
        assert "after" in run("mpirun", "-n", 2, f"built/{name}")
