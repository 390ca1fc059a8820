import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnx.parser
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_datasets import dataset

import gazeshift
from gazeshift.datasets.opening import open_split
from gazeshift.errors import GazeShiftError
from gazeshift.paper.methods import Method
from gazeshift.paper.polynomial import polynomial_predictions_deg
from gazeshift.paper.protocols import CALIBRATORS, Fixations, draw_trials, errors_by_person_deg, nearest_to_median
from gazeshift.paper.trivial import cut_to_sizes
from gazeshift.tracking.model import STARTER

QUICK = {"k": [9], "splits": 2}


def errors_deg(results, protocol="per-person", calibrator="ridge"):
    return {r["method"]: r["mean_deg"] for r in results if (r["protocol"], r["calibrator"]) == (protocol, calibrator)}


def write_embeddings(path, split, values):
    rows = [f"{file},{a},{b}" for files, (a, b) in zip(split.files, values, strict=True) for file in files]
    path.write_text("\n".join(["image,e0,e1", *rows]))
    return path


@given(st.lists(st.integers(0, 2), min_size=1, max_size=60), st.integers(5, 12), st.integers(0, 9))
def test_splits_differ_and_calibration_never_shares_a_fixation_with_the_test(groups, k, seed):
    groups = np.array(groups)
    trials = list(draw_trials(groups, k, 10, seed))

    assert len({trial.calibration.tobytes() for trial in trials}) == 10 * (np.bincount(groups) >= k + 3).sum()
    for trial in trials:
        assert len(trial.calibration) == k
        assert sorted([*trial.calibration, *trial.test]) == list(np.flatnonzero(groups == groups[trial.test[0]]))


def test_a_blink_is_not_the_frame_of_a_fixation():
    assert nearest_to_median(np.array([[9.0, 9], [1, 1.2], [1.1, 1.1], [1.2, 1], [-4, 0]])) == 2


@pytest.mark.parametrize("calibrator", ["ridge", "default", "polynomial"])
def test_one_calibration_for_all_cannot_undo_each_persons_offset(calibrator):
    angles_deg, people = np.random.default_rng(0).uniform(-20, 20, (120, 2)), np.repeat(["a", "b"], 60)
    embeddings = (angles_deg + np.where(people == "a", 3, -3)[:, None] * (1, 0))[:, None]
    fixations = Fixations(embeddings, angles_deg, people, people, None)
    own, pooled = (
        errors_by_person_deg(fixations, list(draw_trials(groups, k, 2, 0)), calibrator)
        for groups, k in ((people, 17), (np.zeros(120), 100))
    )

    assert max(own.values()) < 0.1
    assert np.mean(list(pooled.values())) == pytest.approx(3, abs=0.5)


def test_the_polynomial_ensemble_is_the_mean_of_three_ridges_on_every_monomial():
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    rng = np.random.default_rng(0)
    known, tested, angles_deg = rng.normal(size=(30, 5)), rng.normal(size=(7, 5)) / 2, rng.normal(size=(30, 2))
    known = (known - known.mean(axis=0)) / np.sqrt(known.var(axis=0).sum())
    ridges = [make_pipeline(PolynomialFeatures(degree), KernelRidge(alpha=1e-3)) for degree in (1, 2, 3)]
    expected_deg = np.mean([ridge.fit(known, angles_deg).predict(tested) for ridge in ridges], axis=0)

    assert polynomial_predictions_deg(255 * known + 9, angles_deg, 255 * tested + 9) == pytest.approx(expected_deg)


@pytest.mark.parametrize("unit", [1e-3, 255])
@pytest.mark.parametrize("calibrator", list(CALIBRATORS))
def test_head_pose_turns_the_eyes_angle_in_the_head_into_gaze(calibrator, unit):
    in_head_deg, poses_deg = np.random.default_rng(0).uniform(-15, 15, (2, 60, 2))
    people, trials = np.zeros(60), list(draw_trials(np.zeros(60), 40, 1, 0))
    alone = Fixations(unit * in_head_deg[:, None], in_head_deg + poses_deg, people, people, None, is_remote=True)

    assert errors_by_person_deg(alone, trials, calibrator)["0.0"] > 9
    assert errors_by_person_deg(replace(alone, poses_deg=poses_deg), trials, calibrator)["0.0"] < 1


def test_pixels_cut_to_a_size_keep_their_strongest_directions():
    strong, faint = np.random.default_rng(0).normal(size=(2, 200, 1, 2))
    pixels = Fixations(np.concatenate([faint, 90 * strong + 128], axis=2), *np.zeros((3, 200)), None)
    ((method, cut),) = cut_to_sizes(Method("pixels", "", None), pixels, {2, 4})

    assert (method.name, cut.embedding_size) == ("pixels, cut to 2", 2)
    assert cut.embeddings.var(axis=0).sum() == pytest.approx((90 * strong).var(axis=0).sum(), rel=1e-3)


def test_the_command_scores_models_encoders_and_tables_beside_the_baselines(cli, tmp_path):
    split = open_split(dataset("vrgaze"), held_out=True, labelled=True)
    exact = write_embeddings(tmp_path / "exact & $1$.csv", split, split.angles_deg)
    noise = write_embeddings(tmp_path / "noise.csv", split, np.random.default_rng(0).normal(size=(len(split), 2)))
    text = """<ir_version: 9, opset_import: ["": 18]> g (float[N, 3, 32, 32] x) => (float[N, 3, 16, 16] y)
        { y = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "pool.onnx")
    seen = shutil.copytree(STARTER, tmp_path / "seen")
    settings = json.loads((seen / "model.json").read_text())
    settings["training"]["people"] = ["vrgaze/P0001", "nvgaze/P0000"]
    (seen / "model.json").write_text(json.dumps(settings))
    models, report = (seen, exact, noise, tmp_path / "pool.onnx"), tmp_path / "report.html"
    done = cli("benchmark", split.root, "--model", *models, "--k", 9, "--splits", 2, "--json", "--report", report)
    results = json.loads(done.stdout)
    scores = errors_deg(results, "per-wearing")
    sizes = {result["method"]: result["embedding_size"] for result in results}

    assert list(scores)[:4] == ["seen", exact.stem, "noise", "pool"]
    assert list(scores)[4:] == [
        "blurred pixels",
        "blurred pixels, cut to 2",
        "dark blob",
        "untrained encoder",
        "constant guess",
    ]
    assert [sizes[name] for name in ("noise", "pool", "blurred pixels", "blurred pixels, cut to 2")] == [
        2,
        768,
        1200,
        2,
    ]
    assert scores[exact.stem] < 0.1 < scores["seen"] < 3
    assert max(scores["pool"], scores["dark blob"], scores["blurred pixels"]) < 8 < scores["noise"]
    assert errors_deg(results, "per-wearing", "default")["seen"] < errors_deg(results, calibrator="default")["seen"]
    assert "seen was trained on test people: P0001" in done.stderr
    assert "person-agnostic K = 100" in done.stderr
    page = report.read_text(encoding="utf-8")
    assert "exact &amp; $1$" in page
    assert all(f"<b>{result[term]}</b>: " in page for result in results[-4:] for term in ("method", "calibrator"))
    assert "People tested: 1." in page and "<td>People" not in page
    assert str(tmp_path) not in page


@pytest.mark.parametrize("layout", ["openeds", "nvgaze"])
def test_the_built_in_model_is_scored_on_the_other_layouts(layout):
    scores = errors_deg(gazeshift.benchmark(dataset(layout), k=[8], splits=2), calibrator="default")

    assert scores["starter"] < min(3, scores["untrained encoder"])


def test_a_damaged_test_image_is_skipped_and_counted(tmp_path, caplog):
    root = shutil.copytree(dataset("nvgaze"), tmp_path / "data")
    next((root / "02").iterdir()).write_bytes(b"")

    assert np.isfinite([result["mean_deg"] for result in gazeshift.benchmark(root, k=[6], splits=1)]).all()
    assert "1 images are missing or damaged" in caplog.text


def test_mistakes_name_their_cause(tmp_path):
    root = dataset("vrgaze")
    split = open_split(root, held_out=True, labelled=True)
    short = write_embeddings(tmp_path / "short.csv", split[np.arange(5)], np.ones((5, 2)))
    (tmp_path / "bad.onnx").write_text("text")
    for models, options, cause in [
        (short, QUICK, "short.csv has no row for val/"),
        (tmp_path / "bad.onnx", QUICK, "not an ONNX file"),
        (STARTER / "encoder.onnx", QUICK, "give its folder"),
        ([STARTER, STARTER], QUICK, "Two methods are named"),
        ([], QUICK | {"calibrators": ["cubic"]}, "--calibrator must be one of"),
        ([], QUICK | {"head_pose": True}, "Leave --head-pose out"),
        ([], {"k": [60]}, "Lower --k"),
        ([], QUICK | {"report": short}, "is a .html file"),
        ([], QUICK | {"report": shutil.copy(short, tmp_path / "mine.html")}, "not an earlier report"),
    ]:
        with pytest.raises(GazeShiftError, match=cause):
            gazeshift.benchmark(root, models, **options)
