"""When the profile changes and when it must not, driven through the page's commands."""

import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest
from fake_cameras import MjpegCamera
from live_driver import RefusedError, free_udp_port, look, sees, show, until
from pythonosc.udp_client import SimpleUDPClient

import gazeshift
from gazeshift.core.history import earlier_versions
from gazeshift.realtime import calibration_session
from gazeshift.realtime.candidate import drawbacks
from gazeshift.realtime.target_sequence import calibration_sequence, check_sequence
from gazeshift.tracking.profile import Profile

pytestmark = pytest.mark.usefixtures("quick")


@pytest.mark.parametrize("pattern", ["3", "5", "9", "17"])
def test_each_pattern_has_that_many_targets_within_the_display_and_none_is_a_checks(pattern):
    targets_deg = np.array(calibration_sequence(pattern, (40, 10)).targets_deg)
    checks_deg = np.array(check_sequence((40, 10), np.random.default_rng(0)).targets_deg)

    assert len(np.unique(targets_deg, axis=0)) == int(pattern)
    assert np.abs(np.r_[targets_deg, checks_deg]).max(axis=0).tolist() == [20, 10]
    assert np.linalg.norm(targets_deg[:, None] - checks_deg, axis=2).min() > 1


def test_a_turned_and_mirrored_eye_keeps_its_signs_and_all_persists(live, person, opened, home):
    camera = opened(MjpegCamera(lambda: np.rot90(person.sees("right")())[:, ::-1].copy(), 60))
    running = live(right=camera.url)
    page, view = running.ready_page(), {"crop": [4, 0, 176, 240], "rotate_deg": 270, "mirror": True}
    page.ask("new_profile", name="Zoë")
    page.ask("set_view", eye="right", view=view)
    show(page, person, [camera], "9")
    page.ask("finish")
    running.close()

    again = live()
    assert list(sees(again, person, 10, 8).eyes) == ["right"]
    status = again.page().state()
    assert (status["eyes"]["right"]["view"], status["profile"]["name"]) == (view, "Zoë")
    assert Profile.load(home / "profiles" / "Zoë.profile").settings.framing.right == gazeshift.View(**view)


def test_a_moving_target_calibrates_and_goes_into_the_recording(live, rig, urls, person, tmp_path):
    running = live(*urls, record=tmp_path / "kept")
    page = running.ready_page()
    path_deg = np.array(show(page, person, rig, "moving")["path_deg"])
    steps, moments = np.arange(len(path_deg)), np.arange(0, 110, 0.7)  # Part of it, faster than the page draws it.
    places_deg = [[float(np.interp(at, steps, axis)) for axis in path_deg.T] for at in moments]
    for place_deg in reversed(places_deg):  # Rendered beforehand, or the eyes would trail on a busy machine.
        person.look(*place_deg)
        person.sees("left")(), person.sees("right")()
    started_s = time.perf_counter()
    for at, place_deg in zip(moments, places_deg, strict=True):
        person.look(*place_deg)
        page.ask("glide", target_deg=place_deg)
        time.sleep(max(started_s + at / 35 - time.perf_counter(), 0.01))
    page.ask("finish")
    sees(running, person, -10, 8)
    running.close()

    assert gazeshift.calibrate(tmp_path / "kept", tmp_path / "kept" / "targets.csv").error_deg < 2


def test_one_target_and_a_look_around_calibrate_with_an_expected_error(live, rig, urls, person):
    running = live(*urls)
    page = running.ready_page()
    sequence = show(page, person, rig, "1")
    for place_deg in sequence["path_deg"][::3]:
        look(person, rig, *place_deg)
    page.ask("finish")

    assert not sequence["is_path_a_target"]
    assert page.state()["profile"]["error_is_expected"]
    person.look(12, -8)
    running.next_sample(lambda sample: sample.valid and sample[2:4] == pytest.approx((12, -8), abs=4))


def test_a_cancelled_or_failed_calibration_changes_nothing(live, rig, urls, person, own_profile, home, monkeypatch):
    before, running = own_profile.read_bytes(), live(*urls, profile=own_profile)
    page = running.ready_page()

    page.begin("9")
    with pytest.raises(RefusedError, match="Wait until the calibration has ended"):
        running.page().begin("9")
    with pytest.raises(RefusedError, match="Not every target"):
        page.ask("finish")

    show(page, person, rig)
    finishing = page.send("finish")
    page.ask("cancel")
    with pytest.raises(RefusedError):
        page.result(finishing)

    show(page, person, rig, closure=1)
    with pytest.raises(RefusedError, match=r"Usable frames per target: \(.*\): 0 of \d"):
        page.ask("finish")

    monkeypatch.setattr(calibration_session, "PATIENCE_S", 0.3)
    page.begin("9")
    rig[1].fault = "silent"
    with pytest.raises(RefusedError, match=r"The right camera .* stalled for too long"):
        page.ask("dwell", index=0)
    page.close()

    other = running.page()
    until(lambda: other.state()["activity"] is None)
    assert other.state()["profiles"][0]["candidate"] is None
    assert own_profile.read_bytes() == before
    assert not list(home.glob("calibrations/*/*"))
    sees(running, person, 10, 5)


def test_a_worse_or_approximate_calibration_waits_for_the_user(live, rig, urls, person, own_profile, home):
    before, page = own_profile.read_bytes(), live(*urls, profile=own_profile).ready_page()
    show(page, person, rig, "9", miss_deg=1.2)
    page.ask("finish")
    assert "Its error is" in page.state()["profiles"][0]["candidate"]["drawbacks"][0]
    page.begin()
    page.ask("cancel")
    page.ask("set_view", eye="left", view={"mirror": True})
    assert page.state()["profiles"][0]["candidate"]  # Cancelling another has not cost this one.
    page.ask("discard", name="file: own.profile")
    assert not page.state()["profile"]["has_pending"]
    assert not list(home.glob("calibrations/*/*"))

    assert show(page, person, rig, display="speech")["cues"] == ["ahead", "left", "right", "up", "down"]
    page.ask("finish")
    assert "It is approximate" in page.state()["profiles"][0]["candidate"]["drawbacks"][0]
    assert own_profile.read_bytes() == before

    page.ask("adopt", name="file: own.profile")
    assert page.state()["profile"]["is_approximate"]
    assert own_profile.read_bytes() != before
    assert [path.read_bytes() for path in earlier_versions(own_profile)] == [before]


def test_a_new_crop_takes_effect_only_with_a_refit_and_the_pupil_stays_marked(live, rig, urls, person, home):
    running = live(*urls)
    page, saved = running.ready_page(), home / "profiles" / "default.profile"
    show(page, person, rig, "9")
    page.ask("finish")
    before, pupil = saved.read_bytes(), sees(running, person, 10, 5, eye="left").eyes["left"]

    view = {"crop": [10, 5, 220, 170], "rotate_deg": 0, "mirror": True}
    page.ask("set_view", eye="left", view=view)
    assert page.state()["profile"]["can_refit"]
    assert sees(running, person, 10, 5, eye="left").eyes["left"].pupil_x_px == pytest.approx(pupil.pupil_x_px, abs=0.5)
    ring = until(lambda: page.state()["eyes"]["left"].get("pupil"))
    assert (ring["x_px"], ring["y_px"]) == pytest.approx((229 - pupil.pupil_x_px, pupil.pupil_y_px - 5), abs=0.5)
    assert saved.read_bytes() == before

    page.ask("refit")
    if page.state()["profiles"][0]["candidate"]:
        page.ask("adopt", name="default")
    assert Profile.load(saved).settings.framing.left == gazeshift.View(**view)
    assert not page.state()["profile"]["has_pending"]
    assert len(list(home.glob("calibrations/*/*"))) == 1
    assert [path.read_bytes() for path in earlier_versions(saved)] == [before]
    sees(running, person, -10, 5)


def test_a_refit_keeps_the_recentre(live, person, opened, home):
    shift_px = [0, 0]
    rig = [opened(MjpegCamera(lambda e=eye: np.roll(person.sees(e)(), shift_px, (0, 1)))) for eye in ("left", "right")]
    running = live(rig[0].url, rig[1].url)
    page = running.ready_page()
    show(page, person, rig, "9")
    page.ask("finish")
    shift_px[:] = 4, 6
    look(person, rig, 6, 0)  # From now on, this counts as straight ahead.
    page.ask("recentre")
    running.close()

    running = live()
    page = running.ready_page()
    for rotate_deg in (5, 0):  # The second refit repeats what the first took over.
        page.ask("set_view", eye="left", view={"rotate_deg": rotate_deg})
        page.ask("refit")
        if waiting := page.state()["profiles"][0]["candidate"]:
            assert waiting["drawbacks"] == ["Its error is higher."]
            page.ask("adopt", name="default")
        assert page.state()["change"]["action"] == "Calibrated"
        assert running.next_sample(lambda sample: sample.valid)[2:4] == pytest.approx((0, 0), abs=1)


@pytest.mark.parametrize(("new_deg", "waits"), [(0.65, False), (0.9, True)])
def test_a_calibration_that_is_worse_only_by_chance_is_not_held_back(new_deg, waits):
    def profile(error_deg):
        return SimpleNamespace(
            metadata={}, settings=SimpleNamespace(face=None, is_calibrated=True, eyes="lr", error_deg=error_deg)
        )

    assert bool(drawbacks(profile(new_deg), profile(0.63))) == waits


def test_recentring_by_osc_mends_a_shifted_headset_and_shut_eyes_are_refused(live, person, opened, own_profile, caplog):
    shift_px = [0, 0]
    rig = [
        opened(MjpegCamera(lambda eye=eye: np.roll(person.sees(eye)(), shift_px, (0, 1)))) for eye in ("left", "right")
    ]
    port, before = free_udp_port(), own_profile.read_bytes()
    running = live(rig[0].url, rig[1].url, profile=own_profile, page=False, osc_listen=port)
    earlier = running.next_sample(lambda sample: len(sample.eyes) == 2)
    button = opened(SimpleUDPClient("127.0.0.1", port))

    look(person, rig, 0, 0, closure=1)
    running.next_sample(lambda sample: len(sample.eyes) == 2 and not sample.valid)
    button.send_message("/avatar/parameters/etvr_recenter", True)
    until(lambda: "Cannot recentre" in caplog.text)
    assert own_profile.read_bytes() == before

    shift_px[:] = 9, 12
    look(person, rig, 0, 0)
    button.send_message("/avatar/parameters/etvr_recenter", True)
    until(lambda: "Recentred." in caplog.text)
    running.next_sample(lambda sample: sample.valid and sample[2:4] == pytest.approx(earlier[2:4], abs=1))
    assert own_profile.read_bytes() != before
    assert [path.read_bytes() for path in earlier_versions(own_profile)] == [before]


def test_recentring_calibrating_and_recording_need_every_camera(live, rig, urls, own_profile):
    before, page = own_profile.read_bytes(), live(*urls, profile=own_profile).ready_page()
    recentring = page.send("recentre")
    rig[1].fault = "silent"
    with pytest.raises(RefusedError, match="too few frames"):
        page.result(recentring)
    until(lambda: page.state()["cameras"]["problem"])
    for attempt in (lambda: page.ask("recentre"), page.begin, lambda: page.ask("record", on=True)):
        with pytest.raises(RefusedError, match=r"The right camera .* has stalled"):
            attempt()
    assert own_profile.read_bytes() == before


@pytest.mark.windows
def test_a_busy_osc_port_gives_a_notice_and_tracking_goes_on(live, urls, own_profile, person, caplog):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        running = live(*urls, profile=own_profile, page=False, osc_listen=taken.getsockname()[1])
        sees(running, person, 10, 5)
    assert "is busy, so recentring by OSC is off" in caplog.text


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1, "cameras": {"up": 3}}', "[" * 60000], ids=len)
def test_damaged_settings_are_set_aside(live, home, caplog, text):
    home.mkdir()
    (home / "settings.json").write_text(text)
    assert live().page().state()["cameras"]["names"] == {}
    assert "was damaged" in caplog.text
    assert (home / "settings.damaged.json").read_text() == text
