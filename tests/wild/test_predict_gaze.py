"""Gaze from stills and clips: signs, time, gaps and cuts."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from cartoons import AHEAD, LEFT, RIGHT, UP, box_table, film, find_heads, gaze_of, picture, save_video, vector
from hypothesis import given
from hypothesis import strategies as st

from gazeshift.wild.axes import camera_to_eye_frame, degrees_between, to_eye_angles, to_eye_vector
from gazeshift.wild.datasets.opening import open_heads
from gazeshift.wild.datasets.predicting import Method, predict_heads
from gazeshift.wild.footage import open_footage
from gazeshift.wild.gat.crops import crop_head, head_square
from gazeshift.wild.gat.model import PeopleModel
from gazeshift.wild.prediction.cuts import read_scenes
from gazeshift.wild.prediction.gat_gaze import gaze_in_clips
from gazeshift.wild.prediction.scene import Head, Scene


class Watched(PeopleModel):
    """A real model that keeps the middle pixel of every crop that it is shown."""

    def __init__(self, folder, black_gaps=False):
        super().__init__(folder)
        self.seen, self.settings = [], replace(self.settings, black_gaps=black_gaps)

    def gaze(self, clips):
        self.seen += clips[:, :, clips.shape[2] // 2, clips.shape[3] // 2].tolist()
        return super().gaze(clips)


def gliding(seconds, fps):
    times_s = np.arange(round(seconds * fps)) / fps
    return [[(60 + 20 * t, 64, (0.6 * np.sin(1.5 * t), 0.3 * np.cos(t)))] for t in times_s]


def test_the_eye_frame_follows_the_ray_through_the_eyes():
    assert camera_to_eye_frame((1, 0, 1), (1, 0, 0)) == pytest.approx((-0.7071, 0, -0.7071), abs=1e-4)
    assert camera_to_eye_frame((0.7, -0.4, 2), (0, 0, 0)) == pytest.approx((0, 0, -1))


@given(st.floats(-179, 179), st.floats(-89, 89))
def test_angles_survive_a_trip_through_vectors(yaw_deg, pitch_deg):
    assert to_eye_angles(to_eye_vector((yaw_deg, pitch_deg))) == pytest.approx((yaw_deg, pitch_deg), abs=1e-6)


def test_the_crop_is_a_square_that_gives_up_the_hair():
    assert head_square((100, 50, 180, 150)) == pytest.approx((95, 59, 185, 149))
    crop = crop_head(np.full((60, 60, 3), 200, np.uint8), (-50, 0, 50, 100), 100, scale=0)
    assert (crop[:60, 50:] == 200).all() and not crop[60:].any() and not crop[:, :50].any()


@pytest.mark.parametrize("mode", ["image", "video"])
def test_a_mirror_flips_x_and_yaw_but_not_pitch(predict, mode):
    frames = film([[(70, 64, (0.6, 0.3))]] * 10)
    plain, mirrored = (predict(f, fps=10, mode=mode, detector=find_heads) for f in (frames, frames[:, :, ::-1]))

    assert degrees_between(gaze_of(plain), vector((0.6, 0.3))).max() < 6
    assert degrees_between(gaze_of(mirrored), gaze_of(plain) * (-1, 1, 1)).max() < 6
    assert (plain["yaw_deg"] > 30).all() and (mirrored["yaw_deg"] < -30).all()
    assert mirrored["pitch_deg"] == pytest.approx(plain["pitch_deg"], abs=4)
    assert to_eye_vector(np.c_[plain["yaw_deg"], plain["pitch_deg"]]) == pytest.approx(gaze_of(plain), abs=1e-6)


@pytest.mark.parametrize("fps", [5, 12, 30])
def test_video_mode_stays_near_exact_at_any_frame_rate(predict, fps):
    heads = gliding(4, fps)
    fast, exact = (gaze_of(predict(film(heads), fps=fps, boxes=box_table(heads), exact=e)) for e in (False, True))

    assert degrees_between(exact, [vector(frame[0][2]) for frame in heads]).mean() < 5
    assert degrees_between(fast, exact).mean() < (1.5 if fps > 8 else 3)  # Below 8 fps, clips repeat frames unevenly.
    assert np.linalg.norm(fast, axis=1) == pytest.approx(1, abs=1e-5)


def numbered(times_s, breaks=()):
    """Scenes whose red level is their frame's number."""
    for frame, time_s in enumerate(times_s):
        image = np.full((64, 64, 3), frame, np.uint8)
        image[:16, :, 1] += 100
        yield Scene(frame, time_s, image, frame in breaks, [Head("1", np.array([0.0, 0, 64, 64]))])


def test_exact_clips_cover_frames_minus_3_to_4_at_8_fps_by_time(cartoon_folder):
    times_s = np.r_[np.arange(80) / 40, 2 + np.arange(32) / 16]
    list(gaze_in_clips(numbered(times_s), model := Watched(cartoon_folder), 0, outputs=None))
    frames = np.array(model.seen)[..., 0]

    assert frames[:, 3].tolist() == list(range(len(times_s)))
    assert frames[0].tolist() == [0, 0, 0, 0, 5, 10, 15, 20]
    assert frames[80].tolist() == [65, 70, 75, 80, 82, 84, 86, 88]


def test_a_model_that_learnt_black_gaps_gets_them_in_a_video_and_in_a_dataset(cartoon_folder):
    scenes = list(numbered(np.arange(11) / 8))[1:]  # The first is black itself.
    arrays = {"image": [scene.image for scene in scenes], "track": [0] * 10, "time_s": np.arange(10) / 8}
    heads = open_heads(arrays | {"gaze": np.zeros((10, 2))}, "test")
    in_video, in_dataset = Watched(cartoon_folder, black_gaps=True), Watched(cartoon_folder, black_gaps=True)
    list(gaze_in_clips(scenes, in_video, 0, outputs=None))
    predict_heads(heads, np.arange(10), [Method(in_dataset, "video", 0)])

    for model in (in_video, in_dataset):
        assert np.array(model.seen)[[0, -2], :, 0].tolist() == [[0, 0, 0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 0, 0, 0]]


@given(frames=st.integers(1, 40), fps=st.sampled_from([5, 8, 12, 30]))
def test_no_head_takes_its_gaze_from_a_black_frame(cartoon_folder, frames, fps):
    model = Watched(cartoon_folder, black_gaps=True)
    model.gaze = lambda clips: np.where(clips.any(axis=(2, 3, 4))[..., None], (0.0, 0, -1), (1.0, 0, 0))
    scenes = gaze_in_clips(numbered(np.arange(frames) / fps), model, 0)

    assert [scene.heads[0].gaze[0] for scene in scenes] == [0] * frames


def test_video_mode_runs_a_tenth_of_the_clips_at_30_fps(cartoon_folder):
    list(gaze_in_clips(numbered(np.arange(240) / 30), model := Watched(cartoon_folder), 0))

    assert len(model.seen) <= 24
    assert set(np.diff(np.array(model.seen)[1:-2, :, 0]).ravel()) == {3, 4}


@given(
    steps_s=st.lists(st.sampled_from([0, 0.004, 0.033, 0.033, 0.1, 0.3, 2]), min_size=1, max_size=60),
    cuts=st.sets(st.integers(0, 60), max_size=3),
    outputs=st.sampled_from([None, 3]),
)
def test_every_head_gets_gaze_in_order_and_no_clip_spans_a_break(cartoon_folder, steps_s, cuts, outputs):
    model = Watched(cartoon_folder)
    scenes = list(gaze_in_clips(numbered(np.cumsum(steps_s), cuts), model, 0, outputs))

    assert [scene.frame for scene in scenes] == list(range(len(steps_s)))
    assert np.linalg.norm([scene.heads[0].gaze for scene in scenes], axis=1) == pytest.approx(1, abs=1e-5)
    shots = np.cumsum([frame in cuts or step_s == 2 for frame, step_s in enumerate(steps_s)])
    assert not np.ptp(shots[np.array(model.seen)[..., 0]], axis=1).any()


@pytest.mark.parametrize("kind", ["cut", "gap"])
def test_gaze_does_not_leak_across(predict, kind):
    before, after = [[(70, 64, LEFT)]] * 17, [[(70, 64, RIGHT)]] * 17
    heads = before + [[]] * (kind == "gap") + after
    frames = film(heads)
    if kind == "cut":
        frames[17:] = picture(*after[0], grey=110)
    gaze = gaze_of(predict(frames, fps=30, boxes=box_table(heads, named=True)))

    assert degrees_between(gaze[:17], gaze[0]).max() < 3 and degrees_between(gaze[17:], gaze[-1]).max() < 3
    assert degrees_between(gaze[16], gaze[17]) > 75


def test_cuts_are_found_in_real_video_and_walking_is_none(sample_data):
    shots = [np.array(list(open_footage(path).images())) for path in sorted(sample_data.glob("people/[cfh]*.mp4"))]
    cuts = [scene.frame for scene in read_scenes(open_footage(np.concatenate(shots), 12)) if scene.is_cut]

    assert cuts == np.cumsum([len(shot) for shot in shots])[:-1].tolist()


def test_a_box_on_nothing_gives_an_invalid_row(predict):
    heads = [[(70, 64, UP), (190, 64, AHEAD), (-300, 64, AHEAD)]]
    table = predict(picture(heads[0][0]), boxes=box_table(heads))

    assert table["valid"].tolist() == [1, 0, 0]
    assert np.isnan(gaze_of(table)[1:]).all() and np.isnan(table["yaw_deg"][1:]).all()


def test_times_are_the_videos_own(predict, tmp_path):
    times_s = np.r_[np.arange(15) / 30, 0.5 + np.arange(10) / 10]
    video = save_video(tmp_path / "slowing.mp4", film([[(70, 64, UP)]] * 25), times_s)

    assert predict(video, detector=find_heads)["time_s"] == pytest.approx(times_s, abs=1e-3)


def test_memory_does_not_grow_with_the_video(predict, tmp_path):
    peaks = []
    for count in (150, 600):
        images = [picture((70, 64, UP))] * count
        video = save_video(tmp_path / f"{count}.mp4", images, np.arange(count) / 30)
        tracemalloc.start()
        predict(video, tmp_path / "gaze.csv", detector=find_heads, overlay=tmp_path / "overlay.mp4")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[1] - peaks[0] < 20 * images[0].nbytes
