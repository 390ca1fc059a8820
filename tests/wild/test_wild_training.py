"""`wild train`, `pseudo-label`, `self-train` and `benchmark`, from data to scores."""

import json
import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
from toy_heads import toy_heads
from typer.testing import CliRunner

import gazeshift
from gazeshift import wild
from gazeshift.cli import app
from gazeshift.errors import GazeShiftError
from gazeshift.training.engine import loop
from gazeshift.wild.axes import degrees_between
from gazeshift.wild.datasets.opening import open_heads
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.gat.model import PeopleModel
from gazeshift.wild.training.learner import GatLearner

BRIEF = {"size": "small", "steps": 6, "batch_size": 4, "device": "cpu"}


def command(*arguments):
    return CliRunner().invoke(app, ["wild", *map(str, arguments)], catch_exceptions=False).stdout


def facts(model):
    return json.loads((model / "model.json").read_bytes())["training"]


def weights(model):
    return (model / "weights.safetensors").read_bytes()


def errors(results):
    return {(result["mode"] or result["method"], result["subset"]): result["mean_deg"] for result in results}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Größe 视线 3")
    np.savez(folder / "train.npz", **toy_heads(0, tracks=48))
    np.savez(folder / "test.npz", **toy_heads(1, tracks=8))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    command("train", folder / "train.npz", "--out", folder / "$a$<b>", "--size", "small", "--steps", 300)
    return folder / "$a$<b>"


def test_video_mode_sees_through_blinks(folder, model):
    found = errors(json.loads(command("benchmark", folder / "test.npz", "--model", model, "--json")))

    assert found["image", "Open"] < 6 < 20 < found["mean label", "Open"]
    assert found["video", "Blink"] < 6 < 20 < found["image", "Blink"]
    assert found["video", "Full"] < found["image", "Full"]


def test_scores_are_the_fourth_output_of_a_clip_and_a_flip_negates_x(model):
    arrays, runtime = toy_heads(2, tracks=1, frames=8), PeopleModel(model)
    clip = np.stack([crop_head(np.dstack([image] * 3), (0, 0, 48, 48), 64) for image in arrays["image"]])[None]
    gaze, flipped = runtime.gaze(clip)[0, 3], runtime.gaze(clip[:, :, :, ::-1].copy())[0, 3]
    arrays["gaze"][np.arange(8) != 3] = np.nan

    found = errors(wild.benchmark(arrays, model, mode="video"))

    assert found["video", "Full"] == pytest.approx(degrees_between(gaze, arrays["gaze"][3]), abs=1e-3)
    assert degrees_between(flipped, gaze * (-1, 1, 1)) < 6 < 20 < degrees_between(flipped, gaze)


def test_it_learns_real_eyes(sample_data, tmp_path):
    p00 = sample_data / "mpiigaze-p00/p00.npz"
    wild.train(f"{p00}@:2400", tmp_path, size="small", steps=700, augment=False)

    results = wild.benchmark(f"{p00}@2400:", tmp_path)

    assert errors(results)["image", "Full"] < 3.02  # Ridge regression on the pixels.
    assert (results[0]["count"], results[0]["seen"]) == (600, 0)


def test_the_benchmark_flags_pictures_that_a_model_or_its_start_has_seen(folder, model, tmp_path):
    tuned = wild.train(f"{folder / 'test.npz'}@:16", tmp_path / "tuned", init=model, steps=1, learning_rate=1e-6)
    seen, new = toy_heads(0, tracks=48), toy_heads(3)
    np.savez(tmp_path / "renamed.npz", **{name: np.r_[seen[name][:5], new[name][:7]] for name in ("image", "gaze")})

    text = command("benchmark", tmp_path / "renamed.npz", "--model", tuned)

    assert "tuned was trained or validated on the pictures of 5 of the 12 heads" in text
    assert errors(wild.benchmark(folder / "test.npz", tuned, every=3))["image", "Open"] < 8


def test_the_report_has_the_sweep_the_gain_by_direction_and_two_models(folder, model, tmp_path):
    other = wild.train(folder / "train.npz", tmp_path / "other", **BRIEF)
    report, overlay = tmp_path / "report.html", tmp_path / "both.png"

    results = wild.benchmark(
        folder / "test.npz", [model, other], crop_scales=[-0.1, 0.6], every=4, report=report, overlay=overlay
    )

    full = {(r["mode"], r["crop_scale"]): r for r in results if (r["method"], r["subset"]) == (model.name, "Full")}
    assert full["video", -0.1]["mean_deg"] < full["video", 0.6]["mean_deg"]
    bins = full["video", -0.1]["video_gain"]
    gain_deg = np.average([b["mean_deg"] for b in bins], weights=[b["count"] for b in bins])
    assert gain_deg == pytest.approx(full["image", -0.1]["mean_deg"] - full["video", -0.1]["mean_deg"], abs=1e-3)
    page = report.read_text(encoding="utf-8")
    assert page.count("<img") == 5 and "Where video mode gains most" in page
    assert "&lt;b&gt;" in page and "<b>" not in page
    picture = cv2.imdecode(np.fromfile(overlay, np.uint8), cv2.IMREAD_COLOR)[80:280, 60:, ::-1]  # Below the names.
    assert all((picture == colour).all(axis=-1).sum() > 100 for colour in ((255, 40, 40), (40, 110, 255)))


def test_pseudo_labels_recover_3d_gaze_from_2d_and_can_be_trained_on(model, tmp_path):
    arrays = toy_heads(4, tracks=4)
    truth = arrays.pop("gaze")
    np.savez(tmp_path / "-flat.npz", direction=np.where(np.arange(64)[:, None] == 5, np.nan, truth[:, :2]), **arrays)
    with pytest.raises(GazeShiftError, match="self-train"):
        wild.train(tmp_path / "-flat.npz", tmp_path / "model", **BRIEF)

    command("pseudo-label", tmp_path / "-flat.npz", "--model", model, "--out", tmp_path / "labels/pseudo.csv")

    labelled = open_heads(tmp_path / "labels/pseudo.csv", "train")
    assert np.flatnonzero(~labelled.has_gaze).tolist() == [5]
    flat = errors(wild.benchmark(tmp_path / "-flat.npz", model))
    assert flat["video", "Full"] < 15 < flat["mean label", "Full"]
    assert (
        np.nanmean(degrees_between(labelled.gaze, truth))
        < errors(wild.benchmark(arrays | {"gaze": truth}, model))["video", "Full"]
    )
    trained = facts(wild.train(tmp_path / "labels/pseudo.csv", tmp_path / "model", **BRIEF))
    assert (trained["stills"], trained["clips"]) == (63, 63)


def test_self_training_reads_no_depth_of_the_weak_data_and_no_test_label(tmp_path):
    def run(name, depth_sign, test_sign):
        strong, weak = toy_heads(0, tracks=2) | {"split": ["train"] * 24 + ["test"] * 8}, toy_heads(1, tracks=2)
        strong["gaze"][24:] *= test_sign
        weak["gaze"][:, 2] *= depth_sign
        return wild.self_train(strong, tmp_path / name, weak=weak, **BRIEF)

    first, second = run("first", 1, 1), run("second", -1, -1)

    assert weights(first) == weights(second) != weights(first / "supervised")
    assert (facts(first / "supervised")["stills"], facts(first)["stills"]) == (24, 24 + 32)


def test_a_stopped_run_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    data, draw, drawn = folder / "test.npz", GatLearner.sample_batch, []
    whole = wild.train(data, tmp_path / "whole", **BRIEF)

    def counting(learner, rng):
        drawn.append(1)
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return draw(learner, rng)

    monkeypatch.setattr(GatLearner, "sample_batch", counting)
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        wild.train(data, tmp_path / "stopped", **BRIEF)
    with pytest.raises(GazeShiftError, match="other inputs or settings"):
        wild.train(data, tmp_path / "stopped", **BRIEF, seed=1)
    for _ in range(2):
        stopped = wild.train(data, tmp_path / "stopped", **BRIEF)

    assert weights(stopped) == weights(whole)
    assert len(drawn) < 3 + BRIEF["steps"]
    assert not (stopped / "checkpoint.safetensors").exists()


def test_training_stops_after_20_epochs_without_progress_and_keeps_the_best(tmp_path, monkeypatch):
    monkeypatch.setattr("gazeshift.wild.training.run._LEAST_CHECK_STEPS", 1)
    arrays = {name: column for name, column in toy_heads(0, tracks=1, frames=4).items() if name in ("image", "gaze")}
    opposite = arrays | {"gaze": -arrays["gaze"]}  # Whatever is learnt makes this worse.

    model = wild.train(arrays, tmp_path, validation=opposite, size="small", batch_size=4)

    assert facts(model)["steps"] == 20
    assert errors(wild.benchmark(opposite, model))["image", "Full"] == pytest.approx(
        min(facts(model)["validation_deg"]), abs=0.01
    )


def test_faces_are_kept_only_in_the_cache_and_only_until_the_run_ends(tmp_path, monkeypatch):
    folder = tmp_path / "heads"
    folder.mkdir()
    cv2.imwrite(str(folder / "a.png"), np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8))
    (folder / "heads.csv").write_text("image,yaw_deg,pitch_deg,x1,y1,x2,y2\na.png,0,0,0,0,48,48")

    def stop(*_):
        raise KeyboardInterrupt

    def train():
        wild.train(folder / "heads.csv", tmp_path / "model", size="small", steps=1, cache_dir=tmp_path / "cache")

    def homes_of_faces():
        return [path.parent.name for path in tmp_path.rglob("*.patches")]

    with monkeypatch.context() as patch:
        patch.setattr("gazeshift.wild.training.run.fit", stop)
        for forget in (True, False):
            with pytest.raises(KeyboardInterrupt):
                train()
            assert homes_of_faces() == ["cache"]
            if forget:
                gazeshift.clear_cache(tmp_path / "cache", recording=folder)
                assert homes_of_faces() == []
    train()

    assert homes_of_faces() == []


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_processes_self_train_one_model(folder, tmp_path):
    data = folder / "test.npz"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    options = [
        "--size=small",
        "--steps=4",
        "--batch-size=8",
        "--device=cpu",
        f"--validation={data}@96:",
        f"--out={tmp_path}",
    ]

    done = subprocess.run(
        [
            *launch,
            f"--master-port={port}",
            "-m",
            "gazeshift",
            "wild",
            "self-train",
            f"{data}@:32",
            f"--weak={data}@32:96",
            *options,
        ],
        capture_output=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )

    assert done.returncode == 0, done.stderr
    assert [facts(tmp_path)[name] for name in ("processes", "steps", "stills")] == [2, 4, 96]


def test_missing_pictures_are_skipped_with_a_warning_unless_all_are(model, tmp_path, caplog):
    cv2.imencode(".png", toy_heads(0)["image"][0])[1].tofile(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("no picture")
    rows = ["a.png,0,0,0,0,48,48", "b.png,0,0,0,0,48,48", "c.png,0,0,0,0,48,48", "a.png,0,0,60,0,90,48"]
    (table := tmp_path / "heads.csv").write_text("\n".join(["image,yaw_deg,pitch_deg,x1,y1,x2,y2", *rows]))

    assert (
        wild.benchmark(table, model)[0]["count"] == facts(wild.train(table, tmp_path / "one", **BRIEF))["stills"] == 1
    )
    assert caplog.text.count("3 of 4 heads have a missing or damaged picture") == 2
    with pytest.raises(GazeShiftError, match=r"3 of 3 heads.*b\.png"):
        wild.train(f"{table}@1:", tmp_path / "none", **BRIEF)


def test_outputs_never_replace_other_files(folder, model):
    data, before = folder / "test.npz", weights(model)
    for name in ("notes.html", "notes.csv"):
        (folder / name).write_text("mine")

    for call in (
        lambda: wild.train(data, folder, **BRIEF),
        lambda: wild.train(data, model, **BRIEF),
        lambda: wild.self_train(data, model, weak=data, **BRIEF),
        lambda: wild.pseudo_label(f"{data}@:8", model, folder / "notes.csv"),
        lambda: wild.benchmark(data, model, report=folder / "notes.html"),
    ):
        with pytest.raises(GazeShiftError, match="Choose another"):
            call()
    with pytest.raises(GazeShiftError, match=r"is a \.csv file"):
        wild.pseudo_label(f"{data}@:8", model, data)
    assert weights(model) == before and (folder / "notes.html").read_text() == "mine"


@pytest.mark.parametrize(
    "wrong", [{"size": "huge"}, {"steps": 0}, {"epochs": 1}, {"crop_scale": -10}, {"mode": "clips"}, {"heads": "yolo"}]
)
def test_wrong_options_are_refused_before_anything_is_written(folder, tmp_path, wrong):
    with pytest.raises(GazeShiftError, match="--"):
        wild.train(folder / "test.npz", tmp_path / "model", **BRIEF | wrong)
    assert not (tmp_path / "model").exists()
