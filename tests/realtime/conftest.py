import logging
from contextlib import ExitStack, closing

import pytest
from browser import browser, shoot, tab  # noqa: F401
from fake_cameras import MjpegCamera, Person
from live_driver import Command, Live, OscReceiver

import gazeshift
from gazeshift.realtime import calibration_session
from gazeshift.realtime.subjects import eyes


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "gazeshift")
    monkeypatch.setenv("GAZESHIFT_HOME", str(tmp_path / "Größe 视线 1"))
    return tmp_path / "Größe 视线 1"


@pytest.fixture(autouse=True)
def slow_cameras_during_a_fit(monkeypatch):
    """The cameras share this process, and on a loaded machine would make a fit take minutes."""
    fit = eyes.calibrate_wearer

    def unhindered_fit(*arguments, **options):
        MjpegCamera.most_fps = 5
        try:
            return fit(*arguments, **options)
        finally:
            MjpegCamera.most_fps = float("inf")

    monkeypatch.setattr(eyes, "calibrate_wearer", unhindered_fit)


@pytest.fixture
def quick(monkeypatch):
    """Targets take no longer than their frames do."""
    monkeypatch.setattr(calibration_session, "SETTLE_S", 0)
    monkeypatch.setattr(calibration_session, "DWELL_S", 0)


@pytest.fixture
def opened():
    """Close whatever is passed through it when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(scope="session")
def one_person():
    return Person()


@pytest.fixture
def person(one_person):
    one_person.look(0, 0)
    return one_person


@pytest.fixture(scope="session")
def fitted(one_person):
    return gazeshift.calibrate(*one_person.grid()).profile


@pytest.fixture
def own_profile(fitted, tmp_path):
    """A profile of `person`, which the test may change."""
    fitted.save(tmp_path / "own.profile")
    return tmp_path / "own.profile"


@pytest.fixture
def rig(person, opened):
    """The left and the right camera."""
    return [opened(MjpegCamera(person.sees(eye), fps=40)) for eye in ("left", "right")]


@pytest.fixture
def urls(rig):
    return [camera.url for camera in rig]


@pytest.fixture
def live(opened):
    return lambda *cameras, **options: opened(Live(*cameras, **options))


@pytest.fixture
def command(opened):
    return lambda *arguments: opened(Command(*arguments))


@pytest.fixture
def receiver(opened):
    return opened(OscReceiver())
