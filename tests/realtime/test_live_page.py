"""Whole tasks in a real browser. The person looks at wherever the dot is drawn, and knows nothing else."""

import asyncio
import base64
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from browser import SCREEN_PX, button, need, restart, switch_on
from fake_cameras import MjpegCamera
from live_driver import free_udp_port, show, until
from playwright.sync_api import expect
from pythonosc.udp_client import SimpleUDPClient

from gazeshift.core.history import earlier_versions
from gazeshift.geometry import to_angles
from gazeshift.realtime import calibration_session
from gazeshift.realtime.calibration_session import CalibrationSession
from gazeshift.tracking.profile import Profile

GAZE = "/tracking/eye/LeftRightPitchYaw"
DIAGONAL_IN, DISTANCE_CM = 24, 60

SEE_SCREEN = """() => {
  const dot = document.querySelector("#target");
  const box = dot.getBoundingClientRect();
  return dot.checkVisibility() ? [box.x + box.width / 2, box.y + box.height / 2] : null;
}"""

# After the page has drawn a frame, find the dot's pixels in each eye's view and trace their rays back to the head.
WEAR_HEADSET = """
const device = new IWER.XRDevice(IWER.metaQuest3, { stereoEnabled: true });
device.installRuntime({ forceInstall: true });
const request = XRSession.prototype.requestAnimationFrame;
XRSession.prototype.requestAnimationFrame = function (draw) {
  const look = async (time, frame) => {
    draw(time, frame);
    device.quaternion.set(0, Math.sin(time / 900), 0, Math.cos(time / 900)); // The head keeps turning.
    const layer = this.renderState.baseLayer, gl = layer.context, rays = [];
    for (const view of frame.getViewerPose(window.head).views) {
      const { x, y, width, height } = layer.getViewport(view), pixels = new Uint8Array(4 * width * height);
      gl.readPixels(x, y, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
      let count = 0, across = 0, up = 0;
      for (let i = 0; i < width * height; i++) {
        if (pixels[4 * i] > 128) count++, across += (i % width) + 0.5, up += Math.floor(i / width) + 0.5;
      }
      const p = view.projectionMatrix;
      const [right, high] = [2 * across / count / width - 1, 2 * up / count / height - 1];
      if (count) rays.push([(right + p[8]) / p[0], (high + p[9]) / p[5], 1]);
    }
    window.rays = rays;
    if (rays[0]?.[0] > 0.2) window.lenses ??= gl.canvas.toDataURL();
  };
  this.requestReferenceSpace("viewer").then((head) => {
    window.head = head;
    setTimeout(() => request.call(this, look), 60); // Drawing without a GPU is slow.
  });
};
"""


@pytest.fixture
def brisk(person, monkeypatch):
    """Go on as soon as the person has found each dot, instead of leaving the time that a real one needs."""
    dwell = CalibrationSession.dwell

    async def dwell_once_found(session, target_deg):
        for _ in range(500):  # A dot that is drawn elsewhere is never found, and spoils the calibration.
            if (person.state.yaw_deg, person.state.pitch_deg) == pytest.approx(target_deg, abs=1):
                break
            await asyncio.sleep(0.01)
        await dwell(session, target_deg)

    monkeypatch.setattr(calibration_session, "SETTLE_S", 0.15)
    monkeypatch.setattr(calibration_session, "DWELL_S", 0)
    monkeypatch.setattr(CalibrationSession, "dwell", dwell_once_found)


@pytest.fixture
def urls(person, opened):
    return [opened(MjpegCamera(person.sees(eye))).url for eye in ("left", "right")]


def see_screen(tab):
    if (place_px := tab.evaluate(SEE_SCREEN)) is None:
        return None
    right_cm, down_cm = (place_px - np.divide(SCREEN_PX, 2)) * 2.54 * DIAGONAL_IN / np.hypot(*SCREEN_PX)
    return np.array([right_cm, -down_cm, DISTANCE_CM])


def see_headset(tab):
    rays = tab.evaluate("window.rays")
    return np.mean(rays, axis=0) if rays and len(rays) == 2 else None


def follow(tab, person, see, name, done, on_target=lambda count: None):
    """Click the button, then look at the dot until `done` shows. Return the places looked at."""
    button(tab, name).click()
    places = []

    def step():
        if (ray := see(tab)) is not None:
            place = tuple(to_angles(ray).round(1).tolist())
            person.look(*place)
            if not places or place != places[-1]:
                places.append(place)
                on_target(len(places))
        assert not tab.locator("#calibration .error").all_inner_texts()
        return tab.get_by_text(done).first.is_visible()

    until(step)
    return places


def describe_screen(tab):
    tab.get_by_label("Diagonal").fill(str(DIAGONAL_IN))
    tab.get_by_label("Distance").fill(str(DISTANCE_CM))
    tab.get_by_label("Distance").press("Tab")


def checked_error_deg(tab):
    assert tab.locator("#check-marks text").count() == 8
    assert "not seen" not in tab.text_content("#check-marks")
    print(tab.inner_text("#profile-text"), tab.inner_text("#check-text"))
    return float(tab.inner_text("#check-text").split()[1].removesuffix("°"))


def test_from_an_empty_home_to_vrchat_and_on_after_a_restart(tab, shoot, live, brisk, person, urls, receiver, home):
    running = live(remember=True)
    tab.goto(running.address)
    expect(tab.locator("#next-step")).to_contain_text("what kind of camera")
    expect(button(tab, "Calibrate")).to_be_disabled()
    expect(button(tab, "Record")).to_be_disabled()
    shoot("1-first-run")
    tab.get_by_label("Wi-Fi").check()
    tab.get_by_label("Left", exact=True).fill("http://127.0.0.1:port/")
    tab.get_by_label("Right", exact=True).fill(urls[1])
    button(tab, "Connect").click()
    tab.get_by_label("Gain").fill("1.05")  # Something else succeeds, and time passes.
    tab.get_by_label("Gain").press("Tab")
    until(lambda: (home / "settings.json").exists())
    tab.wait_for_timeout(300)
    expect(tab.locator("#camera-form .error")).to_contain_text("is not a camera's address")
    expect(tab.get_by_label("Right", exact=True)).to_have_value(urls[1])
    shoot("2-mistake")
    tab.get_by_label("Left", exact=True).fill(urls[0])
    button(tab, "Connect").click()
    expect(tab.locator("#next-step")).to_contain_text("Now calibrate")
    expect(tab.locator(".eye .frame[width='240']")).to_have_count(2)
    describe_screen(tab)

    places = follow(tab, person, see_screen, "Calibrate", "cross-validated", lambda n: n == 1 and shoot("3-target"))
    expect(tab.locator("#next-step")).to_contain_text("Switch on")
    expect(switch_on(tab, "babble", f"127.0.0.1:{free_udp_port()}")).to_have_text("nobody connected")
    expect(switch_on(tab, "vrchat", receiver.place)).to_have_text("sending")
    tab.locator("#pattern").select_option("17")
    until(lambda: json.loads((home / "settings.json").read_text())["choices"]["pattern"] == "17")
    shoot("4-sending")

    running = restart(live, running)
    tab.goto(running.address.partition("?")[0])  # A bookmark has no key.
    expect(tab.locator("#next-step")).to_contain_text("All set")
    expect(tab.get_by_label("Diagonal")).to_have_value(str(DIAGONAL_IN))
    expect(tab.locator("#pattern")).to_have_value("17")
    checked = follow(tab, person, see_screen, "Check", "Check: ")
    shoot("5-checked")
    assert len(set(places)) == 9
    assert not set(checked) & set(places)
    assert checked_error_deg(tab) < 1.5
    person.look(20, 15)  # With the gain, and converging on a screen at 60 cm.
    until(lambda: receiver.latest().get(GAZE) == pytest.approx([-15.7, 23.6, -15.7, 18.3], abs=1.5))
    on_screen = running.next_sample(lambda sample: sample.valid)
    assert (on_screen.x_px, on_screen.y_px) == pytest.approx((1200, 11), abs=45)
    follow(tab, person, see_screen, "Recentre", "Recentred default.")
    assert len(earlier_versions(home / "profiles" / "default.profile")) == 1


def test_a_second_person_never_touches_the_first_ones_profile_on_a_phone_by_keyboard_and_in_two_tabs(
    tab, shoot, live, person, urls, fitted, receiver, home
):
    def press(control, key="Enter"):
        """Reach a control by Tab alone."""
        until(lambda: control.evaluate("one => one === document.activeElement") or tab.keyboard.press("Tab"))
        tab.keyboard.press(key)

    (home / "profiles").mkdir(parents=True)
    first = home / "profiles" / "default.profile"
    fitted.with_constants({"left/offset_deg": np.ones(2)}).save(first)
    oldest = first.read_bytes()
    fitted.save(first)
    before, running = first.read_bytes(), live(*urls, remember=True)
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(running.address)
    other = tab.context.new_page()
    other.goto(running.address.partition("?")[0])
    tab.bring_to_front()
    state = switch_on(tab, "vrchat", receiver.place)
    person.look(20, 15)
    until(lambda: receiver.latest().get(GAZE) == pytest.approx([-15, 20, -15, 20], abs=1.5))

    press(tab.get_by_label("New profile"), "B")
    press(button(tab, "Calibrate"))
    expect(tab.locator("#calibration .error")).to_contain_text("B is not a profile yet, and default is in use")
    press(button(tab, "Create"))
    expect(other.locator("#profile-title")).to_have_text("of B")
    expect(state).to_have_text("lids only")
    until(lambda: receiver.latest().get(GAZE) is None)
    assert [one for one in receiver.datagrams if GAZE.encode() in one][-1][-16:].strip(b"\0\x80") == b""

    row = tab.locator("#profiles > [data-name=default]")
    press(row.locator("summary"))
    press(row.get_by_label("New name"), "b")
    tab.keyboard.press("Enter")
    expect(row.locator(".error")).to_contain_text("There is a profile named b already")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    shoot("10-phone")
    tab.keyboard.type("ea")
    tab.keyboard.press("Enter")
    expect(other.locator("#profiles b")).to_have_text(["B", "bea"])
    assert (home / "profiles" / "bea.profile").read_bytes() == before

    restart(live, running)
    row = tab.locator("#profiles > [data-name=bea]")
    tab.reload()
    expect(state).to_have_text("lids only")
    press(row.locator("summary"))
    press(button(row, "Restore"))
    until(lambda: (home / "profiles" / "bea.profile").read_bytes() == oldest)
    assert before in [one.read_bytes() for one in earlier_versions(home / "profiles" / "bea.profile")]
    press(tab.locator("#profiles :checked"), "ArrowDown")
    expect(state).to_have_text("sending")
    expect(other.locator("#profile-text")).to_contain_text(f"{fitted.settings.error_deg:.2f}°")
    press(button(row, "Delete"))
    expect(other.locator("#profile-text")).to_have_text("Not calibrated yet.")
    assert not list((home / "profiles").iterdir())


def test_a_checked_calibration_in_a_headset_whose_wearer_keeps_turning(tab, shoot, live, brisk, person, urls):
    iwer = Path(os.environ.get("GAZESHIFT_IWER", "node_modules/iwer"))
    need(iwer.is_dir(), "the WebXR emulator is missing: run `npm install --no-save iwer@2.5.0`")
    tab.add_init_script((iwer / "build" / "iwer.min.js").read_text(encoding="utf-8") + WEAR_HEADSET)
    tab.set_viewport_size({"width": 900, "height": 450})
    tab.goto(live(*urls).address)
    tab.get_by_label("Show targets").select_option("headset")
    tab.locator("#pattern").select_option("5")

    places = follow(tab, person, see_headset, "Calibrate", "cross-validated")
    shoot("6-headset", base64.b64decode(tab.evaluate("lenses").partition(",")[2]))
    follow(tab, person, see_headset, "Check", "Check: ")
    tab.set_viewport_size({"width": SCREEN_PX[0], "height": SCREEN_PX[1]})
    shoot("7-headset-checked")

    assert np.abs(places).max(axis=0) == pytest.approx([20, 15], abs=0.3)
    assert checked_error_deg(tab) < 1.5


def test_views_faults_and_a_cancelled_calibration(tab, shoot, live, rig, own_profile, home, tmp_path):
    profile = own_profile.rename(tmp_path / "&lt;b&gt; mine.profile")
    before, name = profile.read_bytes(), rig[1].url + "<img/src=x>"
    running = live(rig[0].url, name, profile=profile)
    tab.goto(running.address)
    left, right = tab.locator("#eyes [data-name=left]"), tab.locator("#eyes [data-name=right]")
    expect(right.locator(".camera")).to_have_text(name)
    expect(tab.locator("#profile-title")).to_contain_text(profile.name)

    expect(left.locator(".frame")).to_have_attribute("width", "240")
    box = left.locator(".frame").bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 8, box["y"] + box["height"] / 6)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] + 3, box["y"] + box["height"] * 5 / 6)
    tab.mouse.up()
    expect(left.get_by_label("Crop", exact=True)).to_have_value("30, 30, 210, 120")
    button(left, "+90°").click()
    right.get_by_label("Mirror").check()
    expect(left.locator(".view")).to_have_attribute("height", "210")
    expect(tab.locator("#pending")).to_be_visible()
    until(lambda: json.loads((home / "settings.json").read_text())["views"]["right"]["mirror"])
    right.get_by_label("Crop", exact=True).fill("100, 0, 200, 100")
    tab.keyboard.press("Enter")
    expect(right.locator(".error")).to_contain_text("reaches outside the 240x180 frame")
    shoot("8-cropped")
    button(right, "Whole frame").click()

    tab.get_by_label("Swap").check()
    expect(left.locator(".camera")).to_have_text(name)
    expect(right.get_by_label("Crop", exact=True)).to_have_value("30, 30, 210, 120")  # It stays with its camera.
    expect(tab.locator("#profile-text")).to_contain_text("does not fit")
    shoot("8-misfit")
    tab.get_by_label("Swap").uncheck()
    expect(tab.locator("#profile-text")).to_contain_text("Calibrated")

    describe_screen(tab)
    tab.locator("#pattern").select_option("moving")
    button(tab, "Calibrate").click()
    until(lambda: see_screen(tab) is not None)
    rig[1].fault = "silent"
    expect(tab.locator("#stage .trouble")).to_contain_text("has stalled")
    shoot("8-stalled")
    rig[1].fault = None
    expect(tab.locator("#stage .trouble")).to_be_hidden()
    until(lambda: (ray := see_screen(tab)) is not None and ray[0] > 10)
    tab.keyboard.press("Escape")
    expect(tab.locator("#calibration .error")).to_contain_text("Cancelled")
    assert profile.read_bytes() == before
    assert not list(home.glob("calibrations/*/*"))
    running.close()
    expect(tab.locator("#next-step")).to_contain_text("No connection")


def test_a_worse_calibration_is_shown_beside_the_old_and_a_training_waits_through_a_restart(
    tab, shoot, live, quick, person, rig, fitted, home
):
    (home / "profiles").mkdir(parents=True)
    fitted.save(home / "profiles" / "default.profile")
    running = live(*(camera.url for camera in rig))
    tab.goto(running.address)
    page = running.ready_page()
    button(tab, "Record").click()
    show(page, person, rig, "9", miss_deg=1.2)
    tab.get_by_role("button", name=re.compile(r"Stop recording \([1-9]")).click()
    page.ask("finish")
    expect(tab.locator(".old-error")).to_have_text(f"{fitted.settings.error_deg:.2f}°")
    new_error = tab.inner_text(".new-error")
    expect(tab.locator("#recordings .hint")).to_have_text(re.compile(r"[1-9]\d* s · [\d.]+ MB"))
    tab.get_by_label("Minutes").fill("30")
    button(tab, "Train").click()
    expect(tab.locator("#training .line")).to_have_text("For default. Getting the pictures ready.")
    shoot("11-waiting")
    button(tab, "Pause").click()
    button(tab, "Use the new one").click()
    expect(tab.locator("#change")).to_contain_text(f"before: {fitted.settings.error_deg:.2f}°. Now: {new_error}")
    assert f"{Profile.load(home / 'profiles' / 'default.profile').settings.error_deg:.2f}°" == new_error

    restart(live, running)
    tab.reload()
    expect(tab.locator("#training .line")).to_contain_text("Paused")
    shoot("12-paused")
    button(tab, "Discard").click()
    expect(tab.get_by_label("Minutes")).to_have_value("30")
    button(tab.locator("#recordings"), "Delete").click()
    expect(tab.locator("#recordings li")).to_have_count(0)
    assert not [path for path in home.rglob("*") if path.suffix in (".mkv", ".frames")]  # Nor the calibration's copy.


# The person hears each cue, and is some degrees off what the calibration supposes.
HEARD_DEG = {"ahead": (1, -1), "left": (-18, 1), "right": (22, -1), "up": (1, 17), "down": (-1, -13)}
HEAR = """
window.heard = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (at) {
  if (performance.now() - (window.lastMs ?? -1e9) > 400) heard.push([]);
  window.lastMs = performance.now();
  heard.at(-1).push(this.frequency.value);
  start.call(this, at);
};
"""


def test_osc_starts_an_approximate_calibration_by_beeps_and_no_remote_voice_is_used(
    tab, shoot, live, person, urls, opened, monkeypatch
):
    monkeypatch.setattr(calibration_session, "SETTLE_S", 0.2)
    monkeypatch.setattr(calibration_session, "DWELL_S", 0.3)
    port = free_udp_port()
    running = live(*urls, osc_listen=port)
    tab.add_init_script(HEAR + "speechSynthesis.getVoices = () => [{ lang: 'en-US', localService: false }];")
    tab.goto(running.address)
    tab.get_by_label("Show targets").select_option("speech")
    tab.get_by_role("button", name="Calibrate", exact=True).click()
    expect(tab.locator("#calibration .error")).to_contain_text("no English voice that works offline")

    def listen():
        if tones := tab.evaluate("heard.at(-1)"):
            slope = np.sign(tones[-1] - tones[0])
            cue = {1: "up", -1: "down"}.get(slope) or ["ahead", "left", "right"][len(tones) - 1]
            person.look(*HEARD_DEG[cue])
        assert not tab.locator("#calibration .error").all_inner_texts()
        return tab.get_by_text("Calibrated, approximate.").is_visible()

    tab.get_by_label("Show targets").select_option("screen")
    opened(SimpleUDPClient("127.0.0.1", port)).send_message("/avatar/parameters/etvr_recalibrate", True)
    expect(tab.locator("#activity")).to_contain_text("Busy")
    until(listen)
    shoot("9-approximate")
    person.look(15, -10)
    running.next_sample(lambda sample: sample.valid and sample[2:4] == pytest.approx((15, -10), abs=4))
