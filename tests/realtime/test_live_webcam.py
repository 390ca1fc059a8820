"""A recorded face as the webcam, with painted eyes that look at known points."""

import asyncio
import json
import threading
from dataclasses import replace
from functools import cache, partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import cv2
import numpy as np
import pytest
from browser import button, restart, switch_on
from device_folders import read_rows
from fake_cameras import MjpegCamera, encode
from live_driver import RefusedError, until
from painted_sitting import NINE_PX, OTHERS_PX, SCREEN, WIDE_WEBCAM, among_others, picture, pictures, table
from playwright.sync_api import expect
from real_faces import moved

import gazeshift
from gazeshift.core import downloads
from gazeshift.faces import networks
from gazeshift.realtime.calibration_session import CalibrationSession
from gazeshift.realtime.candidate import drawbacks

pytestmark = pytest.mark.usefixtures("published_models")
NEAR_PX = 200  # A constant guess is 500 px off. Painted lids do not follow the eyes, so pitch is poor.
GAZE = "/tracking/eye/LeftRightPitchYaw"

# As shares of the screen, since the painted person's has more pixels than the browser's.
SEE = """() => {
  const dot = document.querySelector("#target"), box = dot.getBoundingClientRect();
  return dot.checkVisibility() ? [(box.x + box.width / 2) / innerWidth, (box.y + box.height / 2) / innerHeight] : null;
}"""


class Sitter:
    """Set `point_px`, `head_right_px` or `change`, which alters the BGR picture."""

    def __init__(self, sample_data):
        self.point_px, self.head_right_px, self.change = (960, 540), 0, None

        @cache
        def jpeg(point_px, head_right_px, change):
            image = picture(sample_data, point_px, head_right_px=head_right_px)
            return encode(change(image) if change else image)

        self.camera = MjpegCamera(lambda: jpeg(self.point_px, self.head_right_px, self.change), fps=15)
        self.close = self.camera.close

    def look(self, *point_px):
        self.point_px, due = tuple(map(round, point_px)), self.camera.sent + 2
        until(lambda: self.camera.sent >= due)


@pytest.fixture
def sitter(sample_data, opened):
    return opened(Sitter(sample_data))


@pytest.fixture(scope="module")
def calibrated(published_models, sample_data):
    return gazeshift.calibrate(pictures(sample_data, NINE_PX), table(NINE_PX), face=True, screen=SCREEN).profile


@pytest.fixture
def face_profile(calibrated, tmp_path):
    calibrated.save(tmp_path / "face.profile")
    return tmp_path / "face.profile"


def is_near(sample, point_px, screen_px=SCREEN.size_px):
    found_px = np.divide((sample.x_px, sample.y_px), screen_px) * SCREEN.size_px if sample.valid else np.inf
    return np.linalg.norm(np.subtract(found_px, point_px)) < NEAR_PX


def test_from_an_empty_home_to_a_gaze_dot_and_on_after_a_restart(
    tab, shoot, live, quick, sitter, receiver, home, monkeypatch
):
    dwell, prompts, points_px = CalibrationSession.dwell, set(), []

    async def dwell_once_found(session, target_deg):
        """The person sees only the page. A dot that is drawn elsewhere is never found, and spoils the calibration."""
        screen = session.sequence.screen
        wanted_px = np.divide(screen.point_px(*target_deg), screen.size_px) * SCREEN.size_px
        for _ in range(1000):
            if points_px and points_px[-1] == pytest.approx(wanted_px, abs=5):
                break
            await asyncio.sleep(0.01)
        await dwell(session, target_deg)

    def follow(name, done):
        button(tab, name).click()

        def step():
            words = tab.inner_text("#stage .words")
            if "Stay so" in words and words not in prompts:
                prompts.add(words)
                shoot("webcam-5-prompt")
                sitter.head_right_px = {"left": 25, "right": -25}.get(words.partition(".")[0].split()[-1], 0)
            if (shares := tab.evaluate(SEE)) is not None:
                sitter.look(*np.multiply(shares, SCREEN.size_px))
                points_px.append(sitter.point_px)
            assert not tab.locator("#calibration .error").all_inner_texts()
            return tab.get_by_text(done).first.is_visible()

        until(step)

    monkeypatch.setattr(CalibrationSession, "dwell", dwell_once_found)
    tab.set_viewport_size({"width": 1280, "height": 720})
    running = live(remember=True)
    tab.goto(running.address)
    expect(tab.locator("#camera-kinds label").first).to_have_text("Webcam")
    tab.get_by_role("radio", name="Webcam").check()
    tab.get_by_label("Camera", exact=True).fill(sitter.camera.url)
    shoot("webcam-1-choice")
    sitter.change = lambda image: image // 6
    button(tab, "Connect").click()
    expect(tab.locator("#face .trouble")).to_contain_text("too dark")
    shoot("webcam-2-dark")
    sitter.change = partial(moved, down_px=-120)
    expect(tab.locator("#face .trouble")).to_contain_text("near the picture's edge")
    shoot("webcam-3-edge")
    sitter.change = None
    expect(tab.locator("#next-step")).to_have_text("You are in view. Now calibrate.")
    expect(tab.locator("#gaze-text")).to_contain_text("rough until you calibrate")
    expect(tab.get_by_label("Distance")).to_be_hidden()
    tab.get_by_label("Diagonal").fill("24")
    tab.get_by_label("Diagonal").press("Tab")
    shoot("webcam-4-in-view")

    follow("Calibrate", "cross-validated")
    assert len(set(points_px)) == 13 and len(prompts) == 4
    assert np.ptp(points_px, axis=0) == pytest.approx(np.multiply(SCREEN.size_px, 0.88), abs=5)
    expect(switch_on(tab, "vrchat", receiver.place)).to_have_text("sending")

    running = restart(live, running)
    tab.reload()
    expect(tab.locator("#next-step")).to_contain_text("All set")
    follow("Check", "Check: ")
    shoot("webcam-6-checked")
    print(tab.inner_text("#profile-text"), tab.inner_text("#check-text"))
    assert float(tab.inner_text("#check-text").split()[1].removesuffix("°")) < 4

    button(tab, "Show my gaze").click()
    for point_px, sign in ((OTHERS_PX[0], -1), (OTHERS_PX[3], 1)):
        sitter.look(*point_px)
        near = pytest.approx(np.divide(point_px, SCREEN.size_px), abs=0.12)
        until(lambda near=near: tab.evaluate(SEE) == near)
        running.next_sample(partial(is_near, point_px=point_px, screen_px=(1280, 720)))
        until(lambda sign=sign: sign * receiver.latest()[GAZE][1] > 5)
    shoot("webcam-7-gaze")
    tab.mouse.click(10, 10)
    expect(tab.locator("#stage")).to_be_hidden()
    assert not tab.locator("#calibration .error").count()
    assert json.loads((home / "settings.json").read_text())["cameras"] == {"face": sitter.camera.url}
    tab.set_viewport_size({"width": 360, "height": 740})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    shoot("webcam-8-phone")


def test_a_download_shows_on_the_page_and_can_be_tried_again(
    tab, shoot, live, sitter, published_models, tmp_path, monkeypatch
):
    is_online, may_finish = threading.Event(), threading.Event()

    class Maker(SimpleHTTPRequestHandler):
        def do_GET(self):
            super().do_GET() if is_online.is_set() else self.send_error(503)

        def copyfile(self, source, output):
            output.write(source.read(100_000))
            may_finish.wait(60)
            output.write(source.read())

    folder = downloads.find(networks.FACE_FILES[0]).parent
    with HTTPServer(("127.0.0.1", 0), partial(Maker, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        files = [replace(one, url=f"http://127.0.0.1:{server.server_port}/{one.name}") for one in networks.FACE_FILES]
        monkeypatch.setattr(networks, "FACE_FILES", files)
        monkeypatch.setenv("GAZESHIFT_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("GAZESHIFT_MODELS")
        tab.goto(live(face=sitter.camera.url).address)
        expect(tab.locator("#networks")).to_contain_text("cannot be downloaded (HTTP 503)")
        expect(tab.locator("#networks")).to_contain_text(files[-1].url)
        expect(button(tab, "Calibrate")).to_be_disabled()
        shoot("webcam-9-offline")
        is_online.set()
        button(tab, "Try again").click()
        expect(tab.locator("#networks")).to_contain_text(f"Downloading {files[0].name}: 28%")
        shoot("webcam-10-download")
        may_finish.set()
        expect(tab.locator("#next-step")).to_contain_text("You are in view")
        server.shutdown()


def test_the_calibrated_person_is_followed_beside_a_larger_face_that_was_there_first(
    live, sitter, sample_data, tmp_path
):
    alone, both = partial(among_others, sample_data), partial(among_others, sample_data, has_stranger=True)
    nine = np.array([alone(image) for image in pictures(sample_data, NINE_PX)])
    gazeshift.calibrate(nine, table(NINE_PX), tmp_path / "wide.profile", face=WIDE_WEBCAM, screen=SCREEN)
    sitter.change = lambda image: both(np.full_like(image, 90))
    running = live(face=sitter.camera.url, profile=tmp_path / "wide.profile", page=False)
    running.next_sample(lambda sample: sample.valid)

    sitter.change = both
    for point_px in (OTHERS_PX[0], OTHERS_PX[3]):
        sitter.look(*point_px)
        running.next_sample(partial(is_near, point_px=point_px))
    sitter.change = lambda image: both(np.full_like(image, 90))
    running.next_sample(lambda sample: sample.reason == "no_face")
    assert not running.next_sample().valid


def test_a_recentre_holds_through_a_refit_and_a_recording_tracks_again(live, quick, sitter, home):
    running = live(face=sitter.camera.url)
    page, screen = running.ready_page(), replace(SCREEN, distance_cm=60)
    with pytest.raises(RefusedError, match="fill its screen"):
        page.begin("9", "beeps")
    page.ask("record", on=True)
    sequence = page.begin("9", reach_deg=(21, 11), screen=json.loads(screen.to_json()))
    for index, target_deg in enumerate(sequence["targets_deg"]):
        sitter.look(*screen.point_px(*target_deg))
        page.ask("dwell", index=index)
    page.ask("record", on=False)
    page.ask("finish")
    sitter.look(*OTHERS_PX[0])
    until(lambda: page.state()["profile"]["gives_gaze"])
    page.ask("recentre")
    page.ask("refit")
    until(lambda: page.state()["profile"]["gives_gaze"])
    assert is_near(running.next_sample(), (960, 540))

    [folder] = (home / "recordings").iterdir()
    with pytest.raises(RefusedError, match="only for eye cameras"):
        page.ask("train", recordings=[folder.name], minutes=1)
    running.close()
    again = gazeshift.calibrate(folder, folder / "targets.csv", face=True, screen=SCREEN)
    assert again.eyes["face"].error_deg < 4


def test_a_face_given_as_an_eye_and_an_eye_as_a_face_are_named(live, sitter, rig, face_profile, fitted, caplog):
    running = live(sitter.camera.url, profile=face_profile)
    page = running.ready_page()
    until(lambda: "shows a face" in (page.state()["eyes"]["left"]["advice"] or ""))
    assert "is for a webcam" in page.state()["profile"]["problem"]
    page.ask("use_webcam", camera=rig[0].url)
    until(lambda: "one eye close up" in (page.state()["face"]["advice"] or ""))
    with pytest.raises(RefusedError, match="no face yet"):
        page.begin("9", screen=json.loads(replace(SCREEN, distance_cm=60).to_json()))
    assert caplog.text.count("Choose it as a webcam") == caplog.text.count("choose it as an eye camera") == 1

    webcam = gazeshift.Profile.load(face_profile)
    assert drawbacks(webcam, fitted) and drawbacks(fitted, webcam)  # Neither replaces the other unasked.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"left": "0"}, "without eye cameras"),
        ({"swap": True}, "cannot be swapped"),
        ({"face": True}, "names the webcam"),
    ],
)
def test_options_for_eye_cameras_are_refused(options, message):
    with pytest.raises(gazeshift.GazeShiftError, match=message):
        gazeshift.live(**{"face": "http://127.0.0.1:1/", "page": False} | options)


def test_the_command_plays_a_video_of_a_face_and_records_it_in_its_own_colours(
    command, live, sample_data, face_profile, own_profile, receiver, tmp_path
):
    image, video = picture(sample_data, OTHERS_PX[3]), tmp_path / "face.avi"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), 15, image.shape[1::-1])
    for _ in range(15):
        writer.write(image)
    writer.release()
    options = "--no-page", "--osc", f"vrchat@{receiver.place}", "--osc-listen", 0, "--record", tmp_path / "run"
    running = command("--face", video, "--loop", "--profile", face_profile, *options)
    until(lambda: receiver.latest().get(GAZE, [0, 0])[1] > 5)
    running.process.terminate()
    running.process.wait()

    recorded = cv2.VideoCapture(str(tmp_path / "run" / "face.mkv")).read()[1]
    assert recorded.mean(axis=(0, 1)) == pytest.approx(image.mean(axis=(0, 1)), abs=3)
    with pytest.raises(gazeshift.GazeShiftError, match="is for eye cameras"):
        live(face=video, loop=True, profile=own_profile, page=False).wait()


def test_an_experiment_at_a_webcam_calibrates_and_records_what_track_gives(quick, sitter, tmp_path):
    sitter.camera.fps = 30
    with gazeshift.Experiment(face=sitter.camera.url, profile=tmp_path / "p1.profile", screen=SCREEN) as experiment:
        experiment.calibrate(lambda *point_px: sitter.point_px == tuple(map(round, point_px)) or sitter.look(*point_px))
        experiment.record(tmp_path / "run")
        for point_px in (OTHERS_PX[0], OTHERS_PX[3]):
            sitter.look(*point_px)
            until(lambda point_px=point_px: is_near(experiment.sample, point_px))

    gazeshift.track(tmp_path / "run", tmp_path / "run" / "wearer.profile", tmp_path / "again.csv")
    assert read_rows(tmp_path / "run" / "gaze.csv") == read_rows(tmp_path / "again.csv")
