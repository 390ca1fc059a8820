"""Users' own tables and arrays, the choice of a part, clips, and detected boxes."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeshift.errors import GazeShiftError
from gazeshift.outputs.video import video_writer
from gazeshift.wild.axes import to_eye_vector
from gazeshift.wild.datasets.boxes import with_detected_boxes
from gazeshift.wild.datasets.clips import clip_gaps, clip_rows
from gazeshift.wild.datasets.labels import turned_onto
from gazeshift.wild.datasets.opening import open_heads, own_validation


def table(folder, text):
    (folder / "heads.csv").write_text(text, encoding="utf-8")
    return folder / "heads.csv"


def blank(count, **arrays):
    return {"image": np.zeros((count, 8, 8), np.uint8), "gaze": np.zeros((count, 2))} | arrays


def test_a_table_takes_vectors_angles_and_2d_targets(tmp_path):
    header = "image,x1,y1,x2,y2,gaze_x,gaze_y,gaze_z,yaw_deg,pitch_deg,target_x,target_y,split\n"
    rows = "a.jpg,0,0,9,9,0,2,0,,,,,Train\nb\\b.png,,,,,,,,90,0,,,train\n"
    rows += "c.jpg,0,0,10,10,,,,,,50,5,train\nd.jpg,,,,,,,,0,0,,,val\n"

    heads = open_heads(table(tmp_path, header + rows), "train")

    assert heads.files.tolist() == ["a.jpg", "b/b.png", "c.jpg"]
    assert heads.gaze[:2] == pytest.approx(np.array([[0, 1, 0], [1, 0, 0]]))
    assert heads.directions[2] == pytest.approx([-1, 0]) and not heads.has_gaze[2]
    assert own_validation(tmp_path / "heads.csv").files.tolist() == ["d.jpg"]
    with pytest.raises(GazeShiftError, match="has no test split"):
        open_heads(tmp_path / "heads.csv", "test")


def test_a_video_gives_its_rows_their_times_and_each_person_a_track(tmp_path):
    with video_writer(tmp_path / "v.mp4", (32, 32), 10) as add:
        for frame in range(4):
            add(np.zeros((32, 32), np.uint8), frame / 10)
    header = "image,frame,person,yaw_deg,pitch_deg\n"

    heads = open_heads(table(tmp_path, header + "v.mp4,0,A,0,0\nv.mp4,0,B,0,0\nv.mp4,2,A,0,0\n"), "train")

    assert heads.times_s == pytest.approx([0, 0, 0.2])
    assert heads.tracks[0] == heads.tracks[2] != heads.tracks[1]
    for rows, message in (
        ("v.mp4,1,,0,0\n" * 2, "line 3: its track has another head"),
        ("v.mp4,4,,0,0", "has 4 frames"),
    ):
        with pytest.raises(GazeShiftError, match=message):
            open_heads(table(tmp_path, header + rows), "train")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x1,y1,x2,y2\na.jpg,0,0,9,9", "has no labels"),
        ("image,gaze_x,gaze_y\na.jpg,0,1", "no column gaze_z"),
        ("image,gaze_x,gaze_y,gaze_z\na.jpg,0,,1", "line 2: gaze_y is empty"),
        ("image,yaw_deg,pitch_deg\na.jpg,0,400", "line 2: pitch_deg is 400"),
        ("image,yaw_deg,pitch_deg,x1,y1,x2,y2\na.jpg,0,0,0.1,0.1,0.5,0.6", "line 2: the box must be"),
        ("image,yaw_deg,pitch_deg,x1,y1,x2,y2\na.jpg,0,0,100,100,40,50", "line 2: the box must be"),
        ("image,yaw_deg,pitch_deg,track\na.jpg,0,0,1", "needs time_s"),
        ("image,yaw_deg,pitch_deg,split\na.jpg,0,0,tset", "split must be"),
        ("image,yaw_deg,pitch_deg\na.mp4,0,0", "needs a frame"),
        ("image,frame,yaw_deg,pitch_deg\na.mp4,0,0,0", r"a\.mp4 does not exist"),
        ("image,target_x,target_y\na.jpg,5,5", "needs a box"),
        ("image,yaw_deg,pitch_deg\na.jpg,,", "no labelled head"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    with pytest.raises(GazeShiftError, match=message):
        open_heads(table(tmp_path, text), "train")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gaze": np.full((2, 2), 12.0)}, "row 0: gaze must be yaw and pitch in radians"),
        ({"gaze": np.zeros((3, 2))}, r"shape \(2, 2\) or \(2, 3\)"),
        ({"gaze": [[0, 0], [np.inf, 0]]}, "row 1: gaze must be finite"),
        ({"image": np.zeros((2, 8, 8))}, "uint8"),
        ({"person": np.array([{}, {}])}, "plain arrays"),
    ],
)
def test_faulty_arrays_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **blank(2, **change))
    with pytest.raises(GazeShiftError, match=message):
        open_heads(tmp_path / "a.npz", "train")


def test_a_part_chooses_rows_and_people_and_takes_no_frame_from_beyond(tmp_path):
    path = tmp_path / "me@home.npz"
    np.savez(path, **blank(6, person=list("aabbcc"), track=[0] * 6, time_s=np.arange(6) / 8))

    def frames(part):
        return open_heads(f"{path}{part}", "train").frames.tolist()

    assert [frames(part) for part in ("", "@:2", "@4:", "@a,c", "@-b,1:5")] == [
        [*range(6)],
        [0, 1],
        [4, 5],
        [0, 1, 4, 5],
        [1, 4],
    ]
    for part, message in (
        ("@0:7", "within 0:6"),
        ("@d", r"person \(a, b, c\)"),
        ("@test", "no splits"),
        ("x", "not exist"),
    ):
        with pytest.raises(GazeShiftError, match=message):
            frames(part)


@pytest.mark.parametrize("fps", [8, 24, 30, 60])
def test_clips_are_sampled_at_8_fps_and_stop_at_a_gap(fps):
    times_s = np.r_[np.arange(3 * fps), 4 * fps + np.arange(fps)] / fps
    order = np.random.default_rng(0).permutation(len(times_s))
    heads = open_heads(blank(len(order), track=[0] * len(order), time_s=times_s[order]), "train")

    clips_s = heads.times_s[clip_rows(heads)][order.argsort()]

    assert clips_s[fps] == pytest.approx(1 + np.arange(-3, 5) / 8, abs=0.51 / fps)
    assert (clips_s[:, 3] == times_s).all()
    assert clips_s[: 3 * fps].max() < 3 and clips_s[3 * fps :].min() == 4


@pytest.mark.parametrize("fps", [4, 8, 30])
def test_a_clip_has_gaps_past_the_ends_of_its_track_and_none_within(fps):
    gaps = clip_gaps(open_heads(blank(3 * fps, track=[0] * 3 * fps, time_s=np.arange(3 * fps) / fps), "train"))

    assert gaps[0, :2].all() and gaps[-1, 5:].all()
    assert not gaps[fps : 2 * fps].any() and not gaps[:, 3].any()


def test_one_missing_frame_of_gaze360s_rate_is_a_gap():
    heads = open_heads(blank(8, track=[0] * 8, time_s=np.r_[0:5, 6:9] / 8), "train")

    assert np.flatnonzero(clip_gaps(heads)[3]).tolist() == [5]


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(0, 6.3))
def test_a_pseudo_label_keeps_the_depth_and_takes_the_direction(yaw_deg, pitch_deg, turn):
    gaze, direction = to_eye_vector([(yaw_deg, pitch_deg)]), np.array([[np.cos(turn), np.sin(turn)]])

    label = turned_onto(gaze, direction)[0]

    assert label[2] == pytest.approx(gaze[0, 2])
    assert label[:2] == pytest.approx(np.hypot(*gaze[0, :2]) * direction[0])


def test_the_detection_that_holds_the_eyes_is_chosen_and_kept(tmp_path, caplog):
    def paint(*boxes):
        image = np.zeros((100, 200), np.uint8)
        for x1, y1, x2, y2 in boxes:
            image[y1:y2, x1:x2] = 255
        cv2.imencode(".png", image)[1].tofile(tmp_path / "a.png")

    def detector(image):
        calls.append(1)
        found = cv2.connectedComponentsWithStats(image[..., 0].copy())[2][1:]
        return np.hstack([found[:, :2], found[:, :2] + found[:, 2:4]])

    def boxes(key="white"):
        return with_detected_boxes(heads, np.arange(3), detector, key, tmp_path / "cache").boxes.tolist()

    calls, rows = [], ["a.png,0,0,110,20,140,50", "a.png,0,0,15,15,35,35", "a.png,0,0,60,60,80,80"]
    heads = open_heads(table(tmp_path, "\n".join(["image,yaw_deg,pitch_deg,x1,y1,x2,y2", *rows])), "train")
    paint((10, 10, 40, 45), (105, 12, 150, 60))

    assert boxes() == boxes() == [[105, 12, 150, 60], [10, 10, 40, 45], [60, 60, 80, 80]]
    assert len(calls) == 1
    assert "1 of 3 heads were not detected" in caplog.text
    boxes("another detector")
    paint((58, 55, 85, 85))
    assert boxes()[2] == [58, 55, 85, 85]
    assert len(calls) == 3
