import json

import cv2
import numpy as np
import onnxruntime
import pytest
from crop_datasets import crops, write_arrays, write_mpiigaze
from hypothesis import given
from hypothesis import strategies as st

import gazeshift
from gazeshift.errors import GazeShiftError
from gazeshift.geometry import angle_between
from gazeshift.paper.mlp import mlp_predictions_deg
from gazeshift.paper.protocols import leave_one_out_trials
from gazeshift.tracking.model import Model


def errors_deg(results, calibrator):
    return {result["method"]: result["mean_deg"] for result in results if result["calibrator"] == calibrator}


def tracked(images, gazes_deg, model, folder):
    """Calibrate on the first 100 images, and return the table of all."""
    targets = {"frame": np.arange(100), "target": np.arange(100)}
    targets |= {"yaw_deg": gazes_deg[:100, 0], "pitch_deg": gazes_deg[:100, 1]}
    gazeshift.calibrate(images, targets, folder / "me.profile", model=model)
    gazeshift.track(images, folder / "me.profile", folder / "gaze.csv", fps=1)
    table = np.genfromtxt(folder / "gaze.csv", delimiter=",", names=True)
    return np.c_[table["yaw_deg"], table["pitch_deg"]], table["valid"] == 1


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The default recipe, on one simulated person."""
    folder = tmp_path_factory.mktemp("crops")
    return gazeshift.train(write_arrays(folder / "one.npz", [5]), folder / "model", steps=100)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=40), st.integers(1, 8), st.integers(0, 9))
def test_a_fold_calibrates_on_others_and_tests_on_all_of_one_person(people, k, seed):
    people = np.array(people)
    trials = list(leave_one_out_trials(people, k, 3, seed))

    assert len(trials) == 3 * sum((people != person).sum() >= k for person in set(people))
    for trial in trials:
        assert list(trial.test) == list(np.flatnonzero(people == people[trial.test[0]]))
        assert len(set(trial.calibration) - set(trial.test)) == k


def test_the_mlp_learns_a_bend_whatever_the_embeddings_unit():
    values = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    angles_deg = np.c_[20 * values[:, 0], 10 * abs(values[:, 1])]  # No line explains any of the pitch.
    for unit in (1e-3, 1e3):
        guesses_deg = mlp_predictions_deg(unit * values[:100], angles_deg[:100], unit * values[100:])

        assert abs(guesses_deg - angles_deg[100:]).mean(axis=0).max() < 0.7


def test_crops_train_remote_fast_which_calibrates_tracks_and_exports(model, tmp_path):
    images, gazes_deg, _ = crops(5)
    found_deg, valid = tracked(images, gazes_deg, model, tmp_path)
    gazeshift.export(tmp_path / "me.profile", tmp_path / "me.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "me.onnx")
    (exported_deg,) = session.run(["gaze_deg"], {"eye": np.stack([cv2.resize(image, (64, 32)) for image in images])})

    assert Model(model).settings.recipe["method"] == "alignment"
    assert valid.mean() > 0.95
    assert np.nanmean(angle_between(found_deg, gazes_deg)[100:]) < 3.5  # A constant guess has 10.7°.
    np.testing.assert_allclose(exported_deg[valid], found_deg[valid], atol=0.01)


def test_crops_in_which_the_built_in_model_sees_no_open_eye_are_still_tracked(model, tmp_path):
    images, gazes_deg, _ = crops(5)
    found_deg, valid = tracked(255 - images[:, 13:22, 22:37], gazes_deg, model, tmp_path)

    assert valid.mean() > 0.95
    assert np.nanmean(angle_between(found_deg, gazes_deg)[100:]) < 9


def test_inspect_redirects_crops_and_the_embedding_ignores_light(model, tmp_path):
    facts = gazeshift.inspect(model, write_arrays(tmp_path / "few.npz", [0], 60), tmp_path / "model.html")
    distances = facts["cosine_distances"]["gaze"]

    assert distances["lighting_changes"] < 0.2 * distances["gaze_changes"]
    assert "Latent interpolation" in (tmp_path / "model.html").read_text(encoding="utf-8")


def test_each_fold_is_fine_tuned_without_its_test_person(model, tmp_path):
    root, report = write_mpiigaze(tmp_path / "MPIIGaze"), tmp_path / "report.html"
    options = {"k": [50], "splits": 2, "head_pose": True, "report": report}
    results = gazeshift.benchmark(root, model, fine_tune=tmp_path / "folds", steps=3, **options)
    scores = errors_deg(results, "mlp")
    folds = [json.loads(path.read_text())["training"] for path in sorted(tmp_path.glob("folds/model/*/model.json"))]

    assert list(scores)[:4] == ["model", "model fine-tuned", "standardised pixels", "standardised pixels, cut to 64"]
    assert list(scores)[4:] == ["raw pixels", "untrained encoder", "head pose alone", "constant guess"]
    assert {result["protocol"] for result in results} == {"leave-one-person-out"}
    assert all(list(result["people_deg"]) == ["p00", "p01"] and not result["seen_people"] for result in results)
    assert max(scores["model"], scores["model fine-tuned"]) < scores["constant guess"]
    assert [fold["people"] for fold in folds] == [["arrays/p05", "mpiigaze/p01"], ["arrays/p05", "mpiigaze/p00"]]
    assert "model fine-tuned" in report.read_text(encoding="utf-8")


def test_what_would_leak_a_test_person_is_refused(model, tmp_path):
    both, one = write_arrays(tmp_path / "both.npz", [0, 5], 60), write_arrays(tmp_path / "one.npz", [0], 60)
    with pytest.raises(GazeShiftError, match="has seen the test person p05"):
        gazeshift.benchmark(both, model, k=[20], fine_tune=tmp_path / "folds")
    with pytest.raises(GazeShiftError, match="several people"):
        gazeshift.benchmark(one, model, k=[20], fine_tune=tmp_path / "folds")
    with pytest.raises(GazeShiftError, match="would learn the test labels"):
        gazeshift.compare(one, "remote-supervised", tmp_path / "runs", k=[20])


def test_on_real_crops_remote_fast_clearly_beats_raw_pixels_and_drops_few_frames(sample_data, tmp_path):
    arrays = np.load(sample_data / "mpiigaze-p00" / "p00.npz")
    np.savez(tmp_path / "odd.npz", image=arrays["image"][1::2], gaze=arrays["gaze"][1::2])
    model = gazeshift.train(arrays["image"], tmp_path / "model", steps=250)
    scores = errors_deg(gazeshift.benchmark(tmp_path / "odd.npz", model, splits=3, calibrators="ridge"), "ridge")
    valid = tracked(arrays["image"][1::2], np.degrees(arrays["gaze"][1::2]), model, tmp_path)[1]

    assert scores["model"] < 0.85 * min(scores["raw pixels"], 3.85)
    assert 0.98 < valid.mean() < 1
