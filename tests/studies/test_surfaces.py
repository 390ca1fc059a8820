import re
import shutil

import cv2
import device_folders as devices
import msgpack
import numpy as np
import pytest
from marker_scene import FPS, SCREEN_WH, Scene

import gazeshift
from gazeshift.errors import OutputError, RecordingError, SettingsError, TableError
from gazeshift.geometry import angle_between
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer
from gazeshift.studies.events import EventSettings
from gazeshift.studies.fixations import placed_fixations
from gazeshift.studies.surfaces.definition import read_surfaces
from gazeshift.studies.surfaces.markers import MarkerFinder, marker_cells

HALVES = [(0, 1, 6, 7), (1, 3, 5, 7), (3, 4, 5, 6)]
HIDDEN = [*(half for half in HALVES for _ in range(10)), *[range(1, 8)] * 3, *[range(8)] * 2]
TIMES_S = np.arange(0.002, len(HIDDEN) / FPS, 1 / 120)
HAS_HALF = TIMES_S < 29 / FPS
LOOKED_AT_PX = np.array([(300, 800), (1700, 250), (2000, 500)])[(TIMES_S / 0.33).astype(int).clip(max=2)].astype(float)
HEADER = "surface,width,height,marker,x,y,size\n"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("Größe 视线"), (960, 540))
    scene.film(HIDDEN)
    scene.gaze = scene.write_gaze(scene.folder / "gaze.csv", TIMES_S, LOOKED_AT_PX)
    return scene


def mapped(scene, out, recording=None, **options):
    options = {"surfaces": scene.table} | options
    rows = devices.read_rows(gazeshift.surfaces(recording or scene.recording, scene.gaze, out, **options))
    return devices.numbers(rows, "x", "y", "on_surface")


@pytest.fixture(scope="module")
def found(scene):
    return mapped(scene, scene.folder / "on.csv", events=True)


def test_gaze_lands_on_its_true_place_with_half_the_markers_hidden(scene, found):
    assert (scene.errors_deg(TIMES_S, found[:, :2], LOOKED_AT_PX)[HAS_HALF] < 0.3).mean() >= 0.95
    answered = np.isfinite(found[:, 0])
    assert np.array_equal(found[answered, 2], LOOKED_AT_PX[answered, 0] < 1920)


def test_an_eyes_video_goes_through_calibration_and_tracking_to_the_surface(scene, tmp_path):
    recording, eye = shutil.copytree(scene.recording, tmp_path / "000"), Wearer(seed=3, size_wh=(240, 180)).eyes["left"]
    rows = np.flatnonzero(HAS_HALF)[::4]
    true_deg = devices.numbers(devices.read_rows(scene.gaze), "yaw_deg", "pitch_deg")[rows]
    grid_deg = np.array([(yaw, pitch) for yaw in (-25, 0, 25) for pitch in (-15, 0, 15)]).repeat(2, axis=0)
    grid, looks = (np.array([eye.render(EyeState(*one)).image for one in angles]) for angles in (grid_deg, true_deg))
    targets = {"frame": np.arange(len(grid)), "yaw_deg": grid_deg[:, 0], "pitch_deg": grid_deg[:, 1]}
    profile = gazeshift.calibrate({"left": grid}, targets).profile
    devices.add_core_video(recording, "eye1", looks, TIMES_S[rows])
    gazeshift.track(recording, profile, tmp_path / "gaze.csv")
    out = gazeshift.surfaces(recording, tmp_path / "gaze.csv", tmp_path / "on.csv", surfaces=scene.table)

    tracked_deg = devices.numbers(devices.read_rows(tmp_path / "gaze.csv"), "yaw_deg", "pitch_deg")
    own_errors_deg = angle_between(tracked_deg, true_deg)
    errors_deg = scene.errors_deg(TIMES_S[rows], devices.numbers(devices.read_rows(out), "x", "y"), LOOKED_AT_PX[rows])
    assert np.nanmedian(errors_deg) < 3 and np.isfinite(errors_deg).mean() > 0.7
    assert np.nanmax(errors_deg - own_errors_deg) < 0.3


def test_with_one_marker_or_none_the_cells_are_empty(found):
    assert np.isnan(found[TIMES_S > 29.1 / FPS]).all()


def test_fixations_hold_while_the_head_turns(scene, found):
    rows = devices.read_rows(scene.folder / "on.fixations.csv")
    assert devices.numbers(rows, "x", "y") == pytest.approx(np.unique(LOOKED_AT_PX, axis=0), abs=6)
    assert devices.numbers(rows, "duration_s").min() > 0.26
    in_head_deg = devices.numbers(devices.read_rows(scene.gaze), "yaw_deg", "pitch_deg")[HAS_HALF]
    still_head = placed_fixations(TIMES_S[HAS_HALF], in_head_deg, LOOKED_AT_PX[HAS_HALF], EventSettings())
    assert still_head["duration_s"].sum() < 0.6 * devices.numbers(rows, "duration_s").sum()


def test_without_markers_the_scenes_flow_holds_fixations(scene, tmp_path):
    rows = devices.read_rows(gazeshift.fixations(scene.recording, scene.gaze, tmp_path / "fixations.csv"))
    spans_s = [(0, 0.33), (0.33, 0.66), (0.66, (len(HIDDEN) - 1) / FPS)]
    assert devices.numbers(rows, "start_s", "end_s") == pytest.approx(np.array(spans_s), abs=0.035)
    assert devices.numbers(rows, "spread_deg").max() < 0.5


def test_a_surface_from_pupil_player_gives_the_same_places(scene, found, tmp_path):
    def as_player_keeps(number, x, y, size):
        corners = [(x + size / 2 * dx, y + size / 2 * dy) for dx, dy in [(-1, 1), (1, 1), (1, -1), (-1, -1)]]
        return {"uid": f"apriltag_v3:tag36h11:{number}", "verts_uv": [(u / 1920, 1 - v / 1080) for u, v in corners]}

    markers = [as_player_keeps(number, *place) for number, place in enumerate(scene.markers.tolist())]
    surface = {"version": 1, "name": "=1+1", "real_world_size": {"x": 1.0, "y": 1.0}, "reg_markers": markers}
    recording = shutil.copytree(scene.recording, tmp_path / "000")
    (recording / "surface_definitions_v01").write_bytes(msgpack.packb({"surfaces": [surface]}))
    points = mapped(scene, tmp_path / "on.csv", recording, surfaces=None)[:, :2] * SCREEN_WH
    assert points == pytest.approx(found[:, :2], abs=0.1, nan_ok=True)
    assert devices.read_rows(tmp_path / "on.csv")[0]["surface"] == "'=1+1"

    (recording / "surface_definitions_v01").write_bytes(msgpack.packb({"surfaces": [surface]})[:-9])
    with pytest.raises(RecordingError, match="damaged"):
        mapped(scene, tmp_path / "on.csv", recording, surfaces=None)


def test_markers_that_lie_otherwise_than_defined_give_no_answer(scene, tmp_path, caplog):
    x, y, size = scene.markers.T
    turned = {"surface": ["a"] * 8, "width": [1920] * 8, "height": [1080] * 8, "marker": range(8), "turn_deg": [90] * 8}
    assert np.isnan(mapped(scene, tmp_path / "on.csv", surfaces=turned | {"x": x, "y": y, "size": size})).all()
    assert "do not lie as defined" in caplog.text


def test_another_recordings_gaze_is_refused(scene, tmp_path):
    (gaze := tmp_path / "gaze.csv").write_text("time_s,yaw_deg,pitch_deg,valid,scene_frame\n0.5,0,0,1,2\n")
    with pytest.raises(RecordingError, match="was not tracked from"):
        gazeshift.surfaces(scene.recording, gaze, tmp_path / "on.csv", surfaces=scene.table)


def test_markers_stand_as_apriltag_draws_them():
    first_rows = ["".join(".#"[not cell] for cell in row) for row in marker_cells(0)[2:4, 2:8]]
    assert first_rows == ["..#.#.", "#...#."]  # The code 0xd5d628584 begins 110101 011101, and 1 is white.


def test_a_turned_marker_is_where_its_row_says_and_a_double_is_left_out(tmp_path):
    image = np.full((300, 600), 255, np.uint8)
    for left, number, clockwise_turns in [(20, 5, 1), (160, 6, 0), (300, 7, 0), (440, 7, 0)]:
        image[50:150, left : left + 100] = np.rot90(marker_cells(number), -clockwise_turns).repeat(10, 0).repeat(10, 1)
    (table := tmp_path / "s.csv").write_text(f"turn_deg,{HEADER}90,a,600,300,5,70,100,80\n,a,600,300,6,210,100,80")
    seen = MarkerFinder({5, 6, 7}).find(cv2.GaussianBlur(image, (0, 0), 1))
    assert seen.keys() == {5, 6}
    for number, corners in read_surfaces(table)[0].markers.items():
        assert seen[number] + 0.5 == pytest.approx(corners, abs=0.25)


def test_a_page_is_printed_at_its_true_size(cli, tmp_path):
    cli("markers", "--out", tmp_path / "page.pdf", "--first", 8)
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) ]", (tmp_path / "page.pdf").read_bytes())
    assert [float(points) / 72 * 25.4 for points in box.groups()] == pytest.approx([210, 297], abs=0.01)
    (page,) = read_surfaces(tmp_path / "page.csv")
    assert (page.name, page.size_wh, list(page.markers)) == ("page", (210, 297), [*range(8, 16)])


def test_markers_replace_no_picture_or_measurement_of_the_users(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.png"), np.zeros((8, 8), np.uint8))
    (tmp_path / "wall.csv").write_text(HEADER + "wall,9,9,0,1,1,1\n")
    for name in ("photo.png", "wall.png"):
        with pytest.raises(OutputError, match="not an earlier"):
            gazeshift.markers(tmp_path / name)
    with pytest.raises(SettingsError, match="millimetres"):
        gazeshift.markers(tmp_path / "page.pdf", size_wh=(21, 29.7))


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        ("a,9,9,0,5,5,1", "line 3: marker is 0, but 'a' has that marker already"),
        ("a,9,9,1.5,5,5,1", "line 3: marker is 1.5"),
        ("a,8,9,1,5,5,1", "line 3: width is 8, but 'a' has 9"),
        ("a,9,9,1,5,,1", "line 3: y is empty"),
        ("a,9,9,1,5,5,0", "line 3: size is 0"),
        (",9,9,1,5,5,1", "line 3: surface is empty"),
        ("A,9,9,1,5,5,1", "line 2: 'a' has only this marker"),
    ],
)
def test_a_bad_definition_is_refused_with_its_line(tmp_path, second_row, message):
    (table := tmp_path / "s.csv").write_text(f"{HEADER}a,9,9,0,1,1,1\n{second_row}\n")
    with pytest.raises(TableError, match=message):
        read_surfaces(table)
