import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_datasets import dataset

import gazeshift
from gazeshift import View
from gazeshift.datasets.opening import dataset_among, open_split
from gazeshift.datasets.split import numbered
from gazeshift.datasets.wearing_changes import changing_light
from gazeshift.errors import GazeShiftError
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.tracking.model import Model
from gazeshift.training.dataset_frames import DatasetFrames
from gazeshift.training.labels import feature_labels
from gazeshift.training.objectives.pairs import pairs_for
from gazeshift.training.picture_cache import PictureCache
from gazeshift.training.recipe import load_recipe


@pytest.mark.parametrize("layout", ["vrgaze", "openeds", "nvgaze"])
def test_each_layout_gives_back_the_simulated_gaze_and_keeps_people_apart(layout):
    test, train = (open_split(dataset(layout), held_out=flag, labelled=flag) for flag in (True, False))
    misses_deg = np.linalg.norm(test.angles_deg[:, None] - GRID_DEG, axis=2).min(axis=0)

    assert test.layout == layout
    assert misses_deg.max() < (0.4 if layout == "openeds" else 0.01)  # OpenEDS labels the eye, which wanders.
    assert not set(test.people) & set(train.people)
    assert np.isnan(train.angles_deg).all()


def test_nvgazes_right_eyes_are_mirrored_with_their_gaze():
    split = open_split(dataset("nvgaze"), held_out=True, labelled=True)
    frames = DatasetFrames(split, View(), (128, 96))[:]
    pupils_x = Model().encode(frames["image"], frames["aspect"])[0][:, 0]
    left, right = (
        np.corrcoef(pupils_x[side], split.angles_deg[side, 0])[0, 1] for side in (~split.flipped, split.flipped)
    )

    assert left * right > 0.8


def test_changes_alter_light_and_fit_but_not_the_people_or_their_targets(tmp_path):
    options = {"layout": "nvgaze", "people": 2, "seed": 3, "seconds": 12, "fps": 2}
    roots = dataset("nvgaze"), gazeshift.simulate(tmp_path, changes=True, **options)
    steady, changing = (open_split(root, held_out=True, labelled=True) for root in roots)
    pupils_px = [feature_labels(split, load_recipe("features"))[..., :2] for split in (steady, changing)]
    left = np.flatnonzero(~steady.flipped)
    gains = [changing.image(row, 0).mean() / steady.image(row, 0).mean() for row in left]

    np.testing.assert_array_equal(changing.angles_deg, steady.angles_deg)
    assert 1 < np.nanmean(np.abs(np.subtract(*pupils_px))) < 30
    assert 0.01 < np.std(gains) < 0.15


def test_a_kind_of_camera_reaches_the_images_and_an_unknown_one_is_refused(tmp_path):
    options = {"layout": "nvgaze", "people": 2, "seed": 3, "seconds": 10, "fps": 2}
    roots = dataset("nvgaze"), gazeshift.simulate(tmp_path / "bright", kind="bright-pupil", **options)
    pupil_levels = []
    for split in (open_split(root, held_out=True, labelled=True) for root in roots):
        pupils_px = feature_labels(split, load_recipe("features"))[:, 0, :2]
        row = np.flatnonzero(np.isfinite(pupils_px[:, 0]))[0]
        x, y = pupils_px[row].astype(int)
        pupil_levels.append(np.median(split.image(row, 0)[y - 9 : y + 9, x - 9 : x + 9]))

    assert pupil_levels[1] > pupil_levels[0] + 30
    with pytest.raises(GazeShiftError, match="--kind must be one of plain"):
        gazeshift.simulate(tmp_path / "other", kind="cat")


def test_light_differs_more_between_wearings_than_from_one_frame_to_the_next():
    grey, times_s = np.full((9, 9), 100, np.uint8), np.arange(60) / 30
    wearings = [changing_light(np.random.default_rng(seed), times_s) for seed in range(20)]
    levels = np.array([[light.shine_on(grey).mean() for light in lights] for lights in wearings])

    assert np.abs(np.diff(levels)).max() < 1 < np.ptp(levels, axis=1).mean() < levels.mean(axis=1).std()


def test_pairs_of_one_eye_span_a_persons_wearings():
    recipe = load_recipe("paper")
    frames = DatasetFrames(open_split(dataset("vrgaze"), held_out=False, labelled=False), View(), recipe.input_wh)
    rows, eyes = np.divmod(pairs_for(frames, recipe).sample(100, np.random.default_rng(0)).reshape(2, -1), 2)

    assert (eyes[0] == eyes[1]).all()
    assert 0.3 < np.not_equal(*frames.split.wearings[rows]).mean() < 0.7


def test_a_recording_is_not_a_dataset(tmp_path):
    (tmp_path / "01").mkdir()
    (tmp_path / "01.csv").write_text("frame,yaw_deg,pitch_deg\n")

    assert dataset_among([tmp_path]) is None
    with pytest.raises(GazeShiftError, match="is not a dataset"):
        open_split(tmp_path, held_out=True, labelled=True)


def test_a_target_stays_one_fixation_in_shuffled_rows_without_the_right_eyes_column(tmp_path):
    (tmp_path / "val").mkdir()
    rows = ["4,00007_1_L.jpg,-12.5", "0,00007_2_L.jpg,3", "4,00007_3_L.jpg,-12.5", "4,00008_1_L.jpg,-12.5"]
    for row in rows:
        for ending in ("L.jpg", "R_flipped.jpg"):
            (tmp_path / "val" / (row.split(",")[1][:-5] + ending)).touch()
    (tmp_path / "metadata_val_static_points.csv").write_text(
        "\n".join(["gaze_pitch_degrees,image_l,gaze_yaw_degrees", *rows])
    )
    split = open_split(tmp_path, held_out=True, labelled=True)

    assert split.people.tolist() == ["00007", "00007", "00007", "00008"]
    assert split.fixations[0] == split.fixations[2] and len(set(split.fixations)) == 3
    assert split.angles_deg[0].tolist() == [-12.5, 4]


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """VRGaze with one image missing, one damaged, and no held-out split."""
    root = tmp_path_factory.mktemp("spoilt") / "data"
    shutil.copytree(dataset("vrgaze"), root, ignore=shutil.ignore_patterns("*val*"))
    (root / "train" / "P0000_000003_L.jpg").unlink()
    (root / "train" / "P0000_000009_R_flipped.jpg").write_bytes(b"\xff\xd8 cut")
    return root


def test_streamed_frames_equal_cached_ones_and_skip_damage(spoilt, tmp_path):
    split, recipe = open_split(spoilt, held_out=False, labelled=False), load_recipe("fast").with_length(None, None, 1)
    cached, streamed = (
        DatasetFrames.for_recipe(split, View(), recipe, PictureCache.at(tmp_path / str(gb), gb)) for gb in (1, 1e-4)
    )
    everything = streamed[:]

    assert not (tmp_path / "0.0001").exists()
    assert (len(cached), len(streamed)) == (252, 254)
    assert cached.skipped() == streamed.skipped() == 2
    assert everything["image"].reshape(254, -1).any(axis=1).all()
    assert np.array_equal(np.delete(everything["image"], [16, 17], axis=0), cached[:]["image"])
    assert np.array_equal(everything["clip"], streamed["clip"])


def test_a_small_recipe_samples_a_dataset_that_overfills_the_cache(spoilt, tmp_path):
    split = open_split(spoilt, held_out=False, labelled=False)
    frames = DatasetFrames.for_recipe(split, View(), load_recipe("fast"), PictureCache.at(tmp_path, 0.001))

    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1e6
    assert np.ptp(np.bincount(frames["clip"])) <= 2


def test_train_streams_a_dataset_and_counts_what_it_skipped(spoilt, tmp_path):
    model = gazeshift.train(spoilt, tmp_path, init="none", epochs=0.5, cache_gb=1e-4)
    facts = Model(model).settings.training

    assert (facts["skipped_images"], facts["people"], facts["steps"]) == (2, ["vrgaze/P0000"], 4)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab")), min_size=1, max_size=20))
def test_rows_share_a_number_only_if_all_their_keys_are_equal(rows):
    numbers = numbered(*map(np.array, zip(*rows, strict=True)))

    assert all(
        (m == n) == (a == b) for m, a in zip(numbers, rows, strict=True) for n, b in zip(numbers, rows, strict=True)
    )
