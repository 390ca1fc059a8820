import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings

import gazeshift

pytest_plugins = ["device_fixtures", "sample_folders"]

if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["GAZESHIFT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def cli():
    """Run the real command. With `fails`, expect one short message and no traceback."""

    def run(*arguments, fails=None):
        command = [sys.executable, "-m", "gazeshift", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"})
        assert "Traceback" not in done.stderr, done.stderr
        if fails is None:
            assert done.returncode == 0, done.stderr
        else:
            assert done.returncode != 0
            assert fails in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A simulated wearer: left.mp4, right.mp4, calibrate.csv, test.csv and truth.csv. Tests only read it."""
    return gazeshift.simulate(tmp_path_factory.mktemp("Größe 视线 1") / "wearer", seed=3, seconds=17, slip_mm=1)


@pytest.fixture(scope="session")
def profile(recording, tmp_path_factory):
    """The built-in model calibrated on both eyes of `recording`."""
    path = tmp_path_factory.mktemp("Größe 视线 2") / "both.profile"
    gazeshift.calibrate(recording, recording / "calibrate.csv", path)
    return path


@pytest.fixture(scope="session")
def left_profile(recording, tmp_path_factory):
    """The built-in model calibrated on left.mp4 alone."""
    path = tmp_path_factory.mktemp("profile") / "left.profile"
    gazeshift.calibrate(recording / "left.mp4", recording / "calibrate.csv", path)
    return path


@pytest.fixture(scope="session")
def frames(recording):
    """Each eye of `recording` as one array."""
    from gazeshift.sources.opening import open_recording

    frame_sets = list(open_recording(recording).frame_sets())
    return {eye: np.stack([frame_set.eyes[eye].image for frame_set in frame_sets]) for eye in ("left", "right")}


@pytest.fixture(scope="session")
def truth(recording):
    return np.genfromtxt(recording / "truth.csv", delimiter=",", names=True)


@pytest.fixture
def wearer():
    """The person in `recording`. Each test gets the same noise, whichever ran before it."""
    from gazeshift.simulator.wearer import Wearer

    return Wearer(seed=3)
