"""The same bits however a job is spread, stopped, killed or resumed."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from common import command, gaussian, observe, psnr, read_result, tessera
from conftest import IMAGES, QUICK, assert_same_bits, photo, refused, restore

CHAIN = ("--prior", "tv", "--draws", 30, "--burn-in", 10, "--tile", 32, "--keep-draws")


@pytest.fixture
def job():
    case = observe(photo(161)[:, :, :141], gaussian(1), lost=0.1)
    return ["restore", *case.arguments(Path()), "-o", "out.h5"]


@pytest.mark.parametrize("tile", [40, 512])
def test_same_bits_on_any_number_of_ranks_and_threads(job, tile):
    options = [*job, "--draws", 3, "--sweeps", 3, "--tile", tile, "--restart"]
    tessera(*options, "--threads", 1)
    alone = read_result("out.h5")
    for ranks, threads in ((1, 3), (2, 1), (3, 2), (5, 1)):
        tessera(*options, "--threads", threads, ranks=ranks)
        assert_same_bits(alone, read_result("out.h5"))


def test_same_bits_on_64_ranks(job):
    if "TESSERA_MANY_RANKS" not in os.environ:
        pytest.skip("set TESSERA_MANY_RANKS=1; it needs 12 GB of memory")
    options = [*job, "--draws", 2, "--sweeps", 2, "--tile", 16, "--restart"]
    tessera(*options)
    alone = read_result("out.h5")
    tessera(*options, ranks=64)
    assert_same_bits(alone, read_result("out.h5"))


@pytest.mark.parametrize(
    "options",
    [
        "--method pnp-sgs --burn-in 2 --chains 2 --wavelet-start --early-stop --no-calibration",
        "--method spa --prior tv --burn-in 2 --nonnegative --gain 9 --read-noise 1",
        "--method mala --prior tv --burn-in 2 --thin 2",
        "--method ula --burn-in 2 --thin 1 --no-calibration",
    ],
)
def test_every_kernel_resumes_on_other_ranks_with_the_same_bits(options):
    image = observe(photo(104, "RGB"), gaussian(1), binning=2).observed
    options = [*options.split(), "--psf", "gaussian:1", "--upsample", 2, "--tile", 16, "--draws", 2]
    whole = restore(image, *options)
    tessera("restore", "in.npy", "-o", "b.h5", *options, "--time-limit", "0s", ranks=2, status=75)
    tessera("restore", "in.npy", "-o", "b.h5", *options, ranks=3)
    assert_same_bits(whole, read_result("b.h5"))


def test_a_tile_one_pixel_thick_changes_no_bits():
    options = ["--noise", 0.05, "--prior", "tv", "--tile", 16, "--draws", 2, "--burn-in", 0]
    assert_same_bits(restore(photo(17), *options), restore(photo(17), *options, ranks=4))


def test_seams_cost_next_to_nothing(tmp_path):
    streak = np.eye(11) / 11
    for case in (observe(photo(), streak, 0.01), observe(photo(), lost=0.8)):
        one, many = (
            case.restore(tmp_path, "--draws", 2, "--no-calibration", "--tile", tile)
            for tile in (512, 48)
        )
        assert psnr(many["mean"], case.truth) > psnr(one["mean"], case.truth) - 0.1


def test_more_draws_extend_a_finished_run(job):
    options = [*job, "--sweeps", 3, "--keep-draws"]
    tessera(*options, "--draws", 5)
    whole = read_result("out.h5")
    tessera(*options, "--draws", 2, "--restart")
    assert "Resuming" in tessera(*options, "--draws", 5, ranks=2)
    assert_same_bits(whole, read_result("out.h5"), (*IMAGES, "draws", "trace"))
    np.testing.assert_allclose(whole["draws"].mean(0), whole["mean"], atol=1e-5)
    np.testing.assert_allclose(whole["draws"].std(0, ddof=1), whole["std"], atol=1e-5)
    assert "already has 5" in refused(*options, "--draws", 4)


def test_a_cycle_in_progress_survives_a_run_that_does_not_need_it(job):
    options = [*job, "--sweeps", 2]
    tessera(*options, "--draws", 2)
    whole = read_result("out.h5")
    tessera(*options, "--draws", 1, "--no-calibration", "--restart")
    tessera(*options, "--draws", 2, "--no-calibration", "--time-limit", "0s", status=75)
    tessera(*options, "--draws", 1)
    tessera(*options, "--draws", 2)
    assert_same_bits(whole, read_result("out.h5"))


def ranks_of(launcher):
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    return [int(pid) for pid in children] if launcher.args[0] == "mpirun" else [launcher.pid]


def wait_for(condition, launcher):
    while launcher.poll() is None and not condition():
        time.sleep(0.001)
    return launcher.poll() is None


def test_kills_at_random_moments_lose_nothing(job):
    """TESSERA_KILLS sets how many. Half fall while a checkpoint is being written."""
    rng = random.Random(0)
    options = [*job, "--sweeps", 6, "--draws", 3, "--tile", 48, "--checkpoint-every", "0s"]
    tessera(*options)
    whole = read_result("out.h5")
    kills, wanted = 0, int(os.environ.get("TESSERA_KILLS", 8))
    log, draft = Path("out.h5.log"), Path("out.h5.checkpoint.partial")
    while kills < wanted:
        for path in Path().glob("out.h5*"):
            path.unlink()
        for _ in range(8):
            log.unlink(missing_ok=True)
            launcher = subprocess.Popen(
                command(*options, ranks=rng.choice([1, 2, 3])), stderr=subprocess.DEVNULL
            )
            wait_for(lambda: log.exists() and "Method" in log.read_text(), launcher)
            time.sleep(rng.uniform(0, 0.4))
            if wait_for(lambda: kills % 2 or draft.exists(), launcher):  # noqa: B023
                ranks = ranks_of(launcher)
                for pid in rng.sample(ranks, rng.choice([1, len(ranks)])) if ranks else []:
                    subprocess.run(["kill", "-KILL", str(pid)], capture_output=True)
                kills += 1
            if launcher.wait(timeout=30) == 0:
                break
        tessera(*options, ranks=2)
        assert_same_bits(whole, read_result("out.h5"))


def test_sigusr1_checkpoints_and_a_second_job_is_refused(job):
    options = [*job, "--prior", "tv", "--draws", 100_000]
    launcher = subprocess.Popen(command(*options, ranks=2), stderr=subprocess.DEVNULL)
    try:
        assert wait_for(
            lambda: Path("out.h5.log").exists() and "progress" in Path("out.h5.log").read_text(),
            launcher,
        )
        assert "running on 2 ranks" in tessera("status", "out.h5")
        assert "another job" in refused(*options)
    finally:
        launcher.send_signal(signal.SIGUSR1)
    assert launcher.wait(timeout=30) == 75
    assert "stopped with a checkpoint" in tessera("status", "out.h5")


def test_the_time_limit_defaults_to_the_end_of_the_slurm_job(job):
    tessera(*job, *CHAIN, status=75, env={"SLURM_JOB_END_TIME": str(int(time.time()))})
    assert "Resuming" in tessera(*job, *CHAIN)


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_checkpoint_falls_back_or_is_refused(job, damage):
    whole = restore(*job[1:-2], *CHAIN, output="whole.h5")
    newest = Path("out.h5.checkpoint")

    def spoil():
        content = bytearray(newest.read_bytes())
        content[len(content) // 4] ^= 1
        newest.write_bytes(content[: len(content) // 2] if damage == "cut" else content)

    tessera(*job, *CHAIN, "--time-limit", "0s", status=75)
    tessera(*job, *CHAIN, "--time-limit", "0s", status=75)
    spoil()
    assert "the checkpoint before it" in tessera(*job, *CHAIN, ranks=3)
    assert_same_bits(whole, read_result("out.h5"), (*IMAGES, "draws"))
    spoil()
    assert "damaged" in refused(*job, *CHAIN, ranks=3)


def test_another_problems_checkpoint_is_left_alone(job):
    tessera(*job, *QUICK)
    before = Path("out.h5.checkpoint").read_bytes()
    assert "seed" in refused(*job, *QUICK, "--seed", 1, ranks=2)
    assert "noise" in refused(*job, *QUICK, "--noise", 0.3)
    np.save("psf.npy", gaussian(1.05))
    assert "psf" in refused(*job, *QUICK)
    image = np.load("observed.npy")
    np.save("observed.npy", image + (np.arange(image.size).reshape(image.shape) // 9 == 99))
    assert "input" in refused(*job, *QUICK)
    assert Path("out.h5.checkpoint").read_bytes() == before


def test_a_failed_write_keeps_the_last_checkpoint(job):
    tessera(*job, *CHAIN, "--time-limit", "0s", status=75)
    before = Path("out.h5.checkpoint").read_bytes()
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *command(*job, *CHAIN)]
    done = subprocess.run(
        limited, capture_output=True, text=True, env={**os.environ, "PMIX_MCA_gds": "hash"}
    )
    assert done.returncode == 1 and "out.h5.checkpoint" in done.stderr, done.stderr
    assert Path("out.h5.checkpoint").read_bytes() == before


@pytest.mark.parametrize("name", ["1-cycles", "1-admm", "2-cycles", "2-admm", "2-cycles-colour"])
def test_a_released_checkpoint_in_the_middle_of_a_cycle_goes_on(name):
    """Each was stopped two sweeps before its end, under an earlier built-in prior."""
    ramp = np.add.outer(np.arange(10), np.arange(12)).astype("f4")
    noisy = ramp + np.sin(np.arange(120) ** 2).reshape(ramp.shape).round(1).astype("f4")
    version, method, *colour = name.split("-")
    np.save("in.npy", np.stack([noisy, noisy + 1, noisy + 2]) if colour else noisy)
    released = Path(__file__).parent / f"released/checkpoint-{name}.h5"
    Path("out.h5.checkpoint").write_bytes(released.read_bytes())
    options = ["--noise", 0.7, "--method", method, "--draws", 1, "--no-calibration"]
    job = ["restore", "in.npy", "-o", "out.h5", *options]
    assert "Resuming" in tessera(*job, "--time-limit", "0s", status=75)
    assert "Resuming" in tessera(*job)
    resumed = read_result("out.h5")["mean"]
    sweeps = 12 if name == "2-admm" else 16
    assert read_result("out.h5")["sweeps"] == sweeps
    as_begun = ["--sweeps", sweeps, *["--cautious"] * (version == "1")]
    unbroken = restore("in.npy", *options, *as_begun)["mean"]
    # The priors differ most on the frame's edge.
    np.testing.assert_allclose(resumed, unbroken, atol=0.7)
    assert np.median(abs(resumed - unbroken)) < 0.07


@pytest.mark.parametrize(("version", "as_begun"), [(2, ["--cautious"]), (3, [])])
def test_a_released_checkpoint_with_a_bright_source_ends_as_it_began(version, as_begun):
    """Each was stopped after three sweeps."""
    star = np.pad([[7, 54, 7], [54, 400, 54], [7, 54, 7]], [(3, 4), (5, 4)])
    image = (star + np.sin(np.arange(120) ** 2).reshape(10, 12).round(1)).astype("f4")
    options = ["--psf", "gaussian:0.5", "--noise", 0.7, "--draws", 1, "--no-calibration"]
    options += ["--precision", "float32"]
    unbroken = restore(image, *options, *as_begun, output="unbroken.h5")
    released = Path(__file__).parent / f"released/checkpoint-{version}-bright.h5"
    Path("out.h5.checkpoint").write_bytes(released.read_bytes())
    job = ["restore", "in.npy", "-o", "out.h5", *options]
    assert "Resuming" in tessera(*job, "--time-limit", "0s", status=75)
    assert "Resuming" in tessera(*job)
    resumed = read_result("out.h5")
    assert resumed["sweeps"] == unbroken["sweeps"]
    np.testing.assert_allclose(resumed["mean"], unbroken["mean"], atol=0.2)


def test_a_released_checkpoint_keeps_its_burn_in():
    """It was stopped after one sweep."""
    released = Path(__file__).parent / "released/checkpoint-3-bounded.h5"
    Path("out.h5.checkpoint").write_bytes(released.read_bytes())
    np.save("in.npy", np.arange(120, dtype="f4").reshape(10, 12))
    options = ["--noise", 2, "--prior", "gaussian:0.1", "--nonnegative", "--draws", 50]
    assert "Resuming" in tessera("restore", "in.npy", "-o", "out.h5", *options)
    resumed, fresh = read_result("out.h5"), restore("in.npy", *options, output="fresh.h5")
    assert (len(resumed["trace"]), len(fresh["trace"])) == (10 + 50, 100 + 50)
    assert abs(resumed["mean"] - fresh["mean"]).mean() < 0.5 * fresh["std"].mean()


def test_cycles_stop_at_a_monte_carlo_error_whatever_came_before():
    image = 1000 * observe(photo(104), gaussian(1)).observed
    options = ["--psf", "gaussian:1", "--noise", 20, "--sweeps", 2]
    wanted = 0.68 * np.sqrt(np.mean(restore(image, *options, "--draws", 5)["mc_error"] ** 2))
    tessera("restore", "in.npy", "-o", "out.h5", *options, "--mc-error", wanted, ranks=2)
    extended = read_result("out.h5")
    assert 0.85 * wanted < np.sqrt(np.mean(extended["mc_error"] ** 2)) <= wanted
    assert (extended["draws"], extended["calibration"]["draws"]) == (12, 6)
    assert_same_bits(extended, restore(image, *options, "--mc-error", wanted))


def test_released_files_still_open():
    released = Path(__file__).parent / "released"
    Path("out.h5.checkpoint").write_bytes((released / "checkpoint-1.h5").read_bytes())
    ramp = np.arange(120, dtype="f4").reshape(10, 12)
    options = ["--noise", 2, "--prior", "gaussian:0.1", "--keep-draws", "--draws", 4]
    np.save("in.npy", ramp)
    assert "Resuming" in tessera("restore", "in.npy", "-o", "out.h5", *options)
    old = read_result(released / "result-1.h5")
    np.testing.assert_allclose(read_result("out.h5")["draws"][:2], old["draws"], atol=1e-4)
    tessera("export", released / "result-1.h5", "-o", "old.npy")
    np.testing.assert_array_equal(np.load("old.npy"), old["mean"][0])
    tessera("report", released / "result-1.h5", "-o", "old.html")
