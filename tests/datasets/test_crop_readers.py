import numpy as np
import pytest
from crop_datasets import crops, write_arrays, write_columbia, write_mpiigaze
from hypothesis import given
from hypothesis import strategies as st

from gazeshift import View
from gazeshift.datasets.opening import dataset_among, open_split
from gazeshift.errors import GazeShiftError
from gazeshift.training.dataset_frames import DatasetFrames
from gazeshift.training.labels import training_split
from gazeshift.training.objectives.pairs import pairs_for
from gazeshift.training.recipe import load_recipe


@pytest.fixture(scope="module")
def mpiigaze(tmp_path_factory):
    return write_mpiigaze(tmp_path_factory.mktemp("Größe 视线"))


@pytest.fixture(scope="module")
def columbia(tmp_path_factory):
    return write_columbia(tmp_path_factory.mktemp("Größe 视线"))


def test_mpiigaze_tests_the_listed_eyes_each_as_a_left_one(mpiigaze):
    split, (images, gazes_deg, _) = open_split(mpiigaze, held_out=True, labelled=True), crops(1, 60)
    own = split[split.people == "p01"]
    rows = [int(name.split("/")[2][:4]) - 11 for name in own.files[:, 0]]

    assert sorted(rows) == sorted([0, *range(1, 60, 2)] * 2)
    np.testing.assert_array_equal([own.image(row, 0) for row in range(len(own))], images[rows])
    np.testing.assert_allclose(own.angles_deg, gazes_deg[rows], atol=1e-9)
    np.testing.assert_allclose(own.poses_deg, [[np.degrees(0.2), 0]] * len(own), atol=1e-9)


def test_a_fold_trains_on_both_eyes_of_everyone_else_without_labels(mpiigaze):
    split = training_split(mpiigaze, load_recipe("remote"), "p00")[0]

    assert (set(split.people), len(split)) == ({"p01"}, 120)
    assert np.isnan(split.angles_deg).all()
    with pytest.raises(GazeShiftError, match="no person 'p7'"):
        training_split(mpiigaze, load_recipe("remote"), "p7")


@pytest.mark.parametrize("zoom", [1, 5], ids=["as it is", "decoded smaller"])
def test_columbias_crops_are_cut_level_from_a_tilted_face(tmp_path, zoom):
    split = open_split(write_columbia(tmp_path, zoom) / "Columbia Gaze Data Set", held_out=True, labelled=True)
    rows = np.flatnonzero(np.strings.startswith(split.files[:, 0], "0001/0001_2m_0P_-10V_5H"))

    assert (len(split), split.missing) == (34, 1)
    assert split.angles_deg[rows].tolist() == [[5, -10], [-5, -10]]
    for row in rows:
        assert np.corrcoef(split.image(row, 0)[2:-2, 2:-2].flat, crops(0, 60)[0][2, 2:-2, 2:-2].flat)[0, 1] > 0.95


def test_damage_names_its_file_or_skips_the_picture(tmp_path):
    split = open_split(write_columbia(tmp_path / "faces", 1), held_out=False, labelled=False)
    split.sources[0].write_bytes(b"")
    assert [split.image(row, 0) is None for row in range(3)] == [True, True, False]
    split.sources[-1].unlink()
    with pytest.raises(GazeShiftError, match=r"eye_corner_locations\.zip"):
        open_split(tmp_path / "faces", held_out=False, labelled=False)

    day = next(write_mpiigaze(tmp_path / "days").rglob("day02.mat"))
    for content in (day.read_bytes()[:5000], b"text", b""):
        day.write_bytes(content)
        with pytest.raises(GazeShiftError, match=r"day02\.mat is damaged"):
            open_split(tmp_path / "days", held_out=False, labelled=False)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"gaze": np.full((4, 2), 12.0)}, "must be in radians"),
        ({"gaze": np.zeros((4, 3))}, r"shape \(4, 2\)"),
        ({"gaze": np.zeros((4, 2)), "subject": np.zeros(3, int)}, "each of the 4 images"),
        ({"gaze": np.zeros((4, 2), object)}, "plain arrays"),
        ({"subject": np.zeros(4, int)}, "no gaze labels"),
        ({"gaze": np.zeros((4, 2)), "picture": [7, 7, 7, 8]}, "picture 7 has 3 crops"),
        ({"gaze": np.zeros((4, 2)), "picture": np.zeros(4)}, "picture must hold a whole number or a name"),
    ],
)
def test_bad_arrays_name_their_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "crops.npz", image=crops(0, 60)[0][:4], **arrays)

    with pytest.raises(GazeShiftError, match=cause):
        open_split(tmp_path, held_out=True, labelled=True)


def test_arrays_are_recordings_when_bare_or_in_company(tmp_path):
    labelled = write_arrays(tmp_path / "a.npz", [0], 60)
    np.savez(bare := tmp_path / "b.npz", image=crops(0, 60)[0])

    assert [dataset_among(sources) for sources in ([labelled], [bare], [labelled, bare])] == [labelled, None, None]


def test_arrays_name_the_two_eyes_of_a_picture_within_each_person(tmp_path):
    names = {"subject": ["a", "a", "a", "b", "a", "b"], "picture": ["x", "y", "z", "x", "x", "x"]}
    np.savez(tmp_path / "crops.npz", image=crops(0, 60)[0][:6], **names)
    split = open_split(tmp_path, held_out=False, labelled=False)

    assert split.other_eyes().tolist() == [[0, 4], [3, 5]]
    assert split.wearings[0] == split.wearings[1] != split.wearings[4]


def drawn_pairs(root, kinds, seed):
    recipe = load_recipe("remote").overridden(pairs=kinds, pair_window_s=3)
    split = training_split(root, recipe)[0]
    numbers = pairs_for(DatasetFrames(split, View(), recipe.input_wh), recipe).sample(50, np.random.default_rng(seed))
    return split[numbers[:50]], split[numbers[50:]]


@given(seed=st.integers(0, 5))
def test_the_default_pairs_are_the_papers(mpiigaze, columbia, seed):
    for root in (mpiigaze, columbia):
        one, other = drawn_pairs(root, (), seed)
        is_both_eyes = one.flipped != other.flipped
        is_close = (
            abs(one.times_s - other.times_s) <= 3 if root == mpiigaze else (one.poses_deg == other.poses_deg)[:, 0]
        )

        assert 10 < is_both_eyes.sum() < 40
        assert (one.pictures == other.pictures)[is_both_eyes].all()
        assert (is_close & (one.wearings == other.wearings))[~is_both_eyes].all()
        assert (one.pictures != other.pictures)[~is_both_eyes].mean() > 0.5


def test_a_kind_of_pair_that_the_data_lacks_is_refused(columbia):
    with pytest.raises(GazeShiftError, match=r"cannot be paired by time.*head-pose"):
        drawn_pairs(columbia, ("time",), 0)
