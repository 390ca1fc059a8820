"""The default of `wild predict`, on real faces: files, a camera, scores and pseudo-labels."""

import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from cartoons import gaze_of, read_rows
from fake_cameras import MjpegCamera
from real_faces import from_behind, looking, two_people

from gazeshift import wild
from gazeshift.errors import GazeShiftError, RecordingError
from gazeshift.faces.follower import FaceFollower
from gazeshift.outputs.video import video_writer
from gazeshift.wild.axes import degrees_between
from gazeshift.wild.datasets.opening import open_heads
from gazeshift.wild.models import built_in_name, with_default
from gazeshift.wild.prediction.face_gaze import median_filtered
from gazeshift.wild.prediction.scene import Head, Scene

pytestmark = pytest.mark.usefixtures("published_models")
LENS = np.array([0, 0, -1.0])


@pytest.fixture(scope="module")
def man(sample_data):
    return np.ascontiguousarray(two_people(sample_data)[:, :400, 480:])


@pytest.fixture(scope="module")
def glances(man, published_models):
    """The man with his eyes painted to look to the picture's left, right, top and bottom."""
    landmarks = FaceFollower().update(man[20], 0).landmarks
    return np.array([looking(man[20], landmarks, *shift) for shift in [(-0.2, 0), (0.2, 0), (0, -0.1), (0, 0.1)]])


@pytest.fixture
def camera(man):
    camera = MjpegCamera(lambda: man[20][..., ::-1], fps=15)
    yield camera
    camera.close()


def test_four_people_get_gaze_with_no_model_and_no_pytorch(sample_data, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from gazeshift.cli import main; main()"
    command = ["wild", "predict", sample_data / "people" / "classroom.mp4", "--out", tmp_path / "gaze.csv"]
    done = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, check=True)
    rows = read_rows(tmp_path / "gaze.csv")

    assert [row["person"] for row in rows] == ["1", "2", "3", "4"] * 45
    assert np.mean([row["valid"] == "1" for row in rows]) > 0.85
    assert all(float(row["confidence"]) < 0.3 for row in rows)  # Their eyes are 3 pixels wide.
    assert list(rows[0])[-1] == "confidence" and "--model gat" in done.stderr


def test_yaw_is_positive_to_the_pictures_left_and_pitch_up(glances):
    table = wild.predict(glances)

    assert table["yaw_deg"][0] > table["yaw_deg"][1] + 25 and table["pitch_deg"][2] > table["pitch_deg"][3] + 6
    assert (table["confidence"] > 0.5).all()


def test_a_head_from_behind_has_no_gaze_and_the_notice_names_gat(sample_data, caplog):
    table = wild.predict(from_behind(sample_data)[1], detector="yunet+posenet")

    assert (table["valid"].tolist(), table["confidence"].tolist()) == ([0], [0])
    assert np.isnan(gaze_of(table)).all() and "show no face" in caplog.text and "--model gat" in caplog.text


def test_video_mode_bridges_a_blink_that_image_mode_leaves_empty(man):
    single, bridged = (wild.predict(man[34:50], fps=12, mode=mode) for mode in ("image", "video"))

    assert single["valid"][[0, 8, 9, 15]].tolist() == [1, 0, 0, 1]
    assert bridged["valid"].all() and bridged["confidence"][8] == 0
    assert degrees_between(gaze_of(bridged)[8], gaze_of(bridged)[4]) < 4


def test_the_median_drops_a_spike_keeps_a_step_and_stops_at_a_cut():
    xs = [0] * 5 + [0.9] + [0] * 6 + [0.5] * 12 + [-0.5] * 2
    scenes = [
        Scene(frame, frame / 30, None, frame == 24, [Head("1", np.zeros(4), np.array([x, 0, -1]))])
        for frame, x in enumerate(xs)
    ]
    found = [-scene.heads[0].gaze[0] / scene.heads[0].gaze[2] for scene in median_filtered(scenes)]

    assert found[:11] + found[12:] == pytest.approx([0] * 11 + [0.5] * 12 + [-0.5] * 2)


def test_a_camera_gives_the_gaze_of_its_picture(camera, man, tmp_path):
    table = wild.predict(camera.url, seconds=1, overlay=tmp_path / "seen.mp4")

    assert table["time_s"][0] == 0 and (np.diff(table["time_s"]) > 0).all() and set(table["person"]) == {"1"}
    assert degrees_between(gaze_of(table), gaze_of(wild.predict(man[20]))).max() < 3
    assert (tmp_path / "seen.mp4").stat().st_size > 0


def test_ctrl_c_ends_a_camera_and_keeps_the_table(camera, tmp_path):
    def detect_and_interrupt(_):
        signal.raise_signal(signal.SIGINT)
        return [(95, 60, 280, 300)]

    handler = signal.getsignal(signal.SIGINT)
    rows = read_rows(wild.predict(camera.url, tmp_path / "gaze.csv", detector=detect_and_interrupt))

    assert rows[0]["valid"] == "1" and signal.getsignal(signal.SIGINT) is handler


def test_a_camera_without_pictures_is_named_and_writes_nothing(camera, tmp_path, monkeypatch):
    monkeypatch.setattr("gazeshift.wild.camera._FIRST_FRAME_S", 0.3)
    camera.fault = "unplugged"
    with pytest.raises(RecordingError, match="camera gives no picture"):
        wild.predict(camera.url, tmp_path / "gaze.csv")

    assert not (tmp_path / "gaze.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"), [({"exact": True}, "are for GaT"), ({"seconds": 2}, "is for a camera")]
)
def test_options_that_do_not_apply_are_refused(glances, options, message):
    with pytest.raises(GazeShiftError, match=message):
        wild.predict(glances, **options)


def test_a_users_model_named_gat_is_still_theirs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("gat", "faces"):
        (tmp_path / name).mkdir()
    (tmp_path / "gat" / "model.json").touch()

    assert [built_in_name(name) for name in ("gat", "faces", None)] == [None, "faces", "faces"]


def test_the_benchmark_scores_faces_beside_gat_and_counts_a_missed_face(glances, cartoon_folder, tmp_path):
    truth = wild.predict(glances)
    boxes = np.column_stack([truth[corner] for corner in ("x1", "y1", "x2", "y2")])
    data = {
        "image": np.array([*glances, glances[0][::-1] // 9]),
        "gaze": np.array([*gaze_of(truth), LENS]),
        "box": np.array([*boxes, (300, 10, 420, 130)]),
    }
    results = wild.benchmark(data, ["faces", cartoon_folder], report=tmp_path / "report.html")
    scores = {(score["method"], score["subset"]): score for score in results}

    assert scores["faces", "Face found"]["mean_deg"] < 1 < scores["cartoons", "Face found"]["mean_deg"]
    assert scores["cartoons", "Face found"]["count"] == 4
    assert scores["faces", "Full"]["mean_deg"] == pytest.approx(90 / 5, abs=1)
    assert "counts as 90°" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_default_joins_a_comparison_once_its_files_are_at_hand(published_models, tmp_path, monkeypatch):
    assert with_default(["mine"]) == with_default(["mine", "faces"]) == ["mine", "faces"]
    monkeypatch.setenv("GAZESHIFT_MODELS", str(tmp_path))
    monkeypatch.setenv("GAZESHIFT_CACHE", str(tmp_path))
    assert (with_default(["mine"]), with_default([])) == (["mine"], ["faces"])


def test_plain_video_becomes_training_data(glances, tmp_path):
    with video_writer(tmp_path / "mine.mp4", glances.shape[2:0:-1], 10) as write:
        for frame, image in enumerate(glances[:2].repeat(6, axis=0)):
            write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), frame / 10)
    heads = open_heads(wild.pseudo_label(tmp_path / "mine.mp4", None, tmp_path / "labels" / "mine.csv"), "train")

    assert heads.frames.tolist() == list(range(12)) and len(set(heads.tracks)) == 1
    assert (heads.root / heads.files[0]).samefile(tmp_path / "mine.mp4")
    assert heads.gaze[:6, 0].min() > heads.gaze[6:, 0].max() + 0.3


def test_faces_give_2d_labels_their_depth(glances, tmp_path):
    np.savez(tmp_path / "flat.npz", image=glances[:2], direction=[(0, 1)] * 2, box=[(95, 60, 280, 300)] * 2)
    gaze = open_heads(wild.pseudo_label(tmp_path / "flat.npz", "faces", tmp_path / "deep.csv"), "train").gaze

    assert gaze[:, 0] == pytest.approx(0) and gaze[:, 2] == pytest.approx(
        gaze_of(wild.predict(glances[:2]))[:, 2], abs=0.05
    )
