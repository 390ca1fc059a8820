"""What `track`, `embed` and `export` refuse to write, and what they leave alone."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest

import gazeshift
from gazeshift.core.history import earlier_versions, version_kind
from gazeshift.errors import GazeShiftError, OutputError

OLD = Path(__file__).parents[1] / "fixtures" / "format-1"
IMAGES = np.random.default_rng(0).integers(0, 255, (4, 48, 64), np.uint8)


@pytest.fixture(autouse=True)
def no_receipts(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GAZESHIFT_CACHE", str(tmp_path_factory.mktemp("cache")))


def test_an_untouched_table_of_an_earlier_release_is_replaced_and_kept(tmp_path):
    gazeshift.track(IMAGES, out=shutil.copy(OLD / "gaze.csv", tmp_path))

    assert len((tmp_path / "gaze.csv").read_text().splitlines()) == 1 + len(IMAGES)
    assert (tmp_path / "gaze.csv.bak").read_bytes() == (OLD / "gaze.csv").read_bytes()


@pytest.mark.parametrize(
    "change",
    [lambda text: text.replace("\n", ",trial\n"), lambda text: text.replace("0.000000", "0")],
    ids=["a column added", "saved by a spreadsheet"],
)
def test_a_changed_table_of_an_earlier_release_stays(tmp_path, change):
    (tmp_path / "gaze.csv").write_text(changed := change((OLD / "gaze.csv").read_text()))

    with pytest.raises(OutputError, match="was changed"):
        gazeshift.track(IMAGES, out=tmp_path / "gaze.csv")
    assert (tmp_path / "gaze.csv").read_text() == changed


@pytest.mark.parametrize("other", [np.arange(5), np.zeros((4, 3), np.float32), np.array([{}])])
def test_embed_replaces_no_other_array(tmp_path, other):
    np.save(tmp_path / "e.npy", other)

    with pytest.raises(OutputError, match="holds something else"):
        gazeshift.embed(IMAGES, out=tmp_path / "e.npy", fps=30)


def test_embed_replaces_the_array_of_an_earlier_release(tmp_path):
    rows = gazeshift.embed(OLD / "recording" / "left.mkv", OLD / "model", shutil.copy(OLD / "embedding.npy", tmp_path))

    np.testing.assert_array_equal(np.load(tmp_path / "embedding.npy"), rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "gaze.tsv"}, "Name it gaze.csv"),
        ({"out": "gaze.XLSX"}, "Name it gaze.csv"),
        ({"out": "gaze.csv.gz"}, "not .gz"),
        ({"out": "g.csv", "blinks": "b.parquet", "fps": 30}, "Name it b.csv"),
        ({"out": "g.csv", "blinks": "b.csv"}, "has no clock"),
        ({"out": "g.csv", "events": True, "fps": 30}, "need a calibration or the optical axis"),
        ({"out": "dataset", "format": "bids", "fps": 30}, "needs a calibration"),
    ],
)
def test_an_output_that_would_mislead_is_refused(tmp_path, monkeypatch, options, message):
    if options.get("events"):
        pytest.importorskip("pymovements")
    monkeypatch.chdir(tmp_path)

    with pytest.raises(GazeShiftError, match=message):
        gazeshift.track(IMAGES, **options)
    assert not any(tmp_path.iterdir())


def test_embed_refuses_another_formats_name_and_a_folder_may_have_a_dot(tmp_path):
    with pytest.raises(OutputError, match=r"Name it x\.npy"):
        gazeshift.embed(IMAGES, out=tmp_path / "x.npz")
    assert gazeshift.track(IMAGES, out=tmp_path / "results.v2")[0].parent == tmp_path / "results.v2"


def test_tracking_on_targets_states_the_error_and_keeps_the_earlier_profile(tmp_path, caplog):
    profile = Path(shutil.copy(OLD / "wearer.profile", tmp_path / "g.fitted.profile"))
    with caplog.at_level(logging.INFO, "gazeshift"):
        gazeshift.track(OLD / "recording" / "left.mkv", out=tmp_path / "g.csv", targets="calibrate.csv")

    assert f"error {gazeshift.Tracker.load(profile).profile.settings.error_deg:.2f}°" in caplog.text
    assert [one.read_bytes() for one in earlier_versions(profile)] == [(OLD / "wearer.profile").read_bytes()]


def test_a_real_recentring_counts_as_one_in_the_history(clip, left_profile, tmp_path):
    profile = Path(shutil.copy(left_profile, tmp_path))
    gazeshift.recentre(clip, profile, profile)
    gazeshift.Tracker.load(left_profile).profile.save(profile)

    assert [*map(version_kind, earlier_versions(profile))] == ["recentred", "calibrated"]


def test_an_export_holds_no_date_and_says_that_it_holds_a_skin_pattern(tmp_path, caplog):
    profile = gazeshift.Tracker.load(OLD / "wearer.profile").profile
    profile.with_metadata("gazeshift.live", '{"frames": "2026-03-01_10-00-00"}').save(tmp_path / "live.profile")
    gazeshift.export(tmp_path / "live.profile", tmp_path / "e.onnx")

    assert b"2026-03-01" not in (tmp_path / "e.onnx").read_bytes()
    assert "pattern of the wearer's skin" in caplog.text


def test_blinks_and_events_give_one_table_in_place_of_an_earlier_releases(tmp_path):
    pytest.importorskip("pymovements")
    (tmp_path / "g.blinks.csv").write_bytes(b"start_s,end_s,duration_s\r\n1,1.2,0.2\r\n")
    gazeshift.track(
        OLD / "recording", OLD / "wearer.profile", tmp_path / "g.csv", blinks=tmp_path / "b.csv", events=True
    )

    assert (tmp_path / "g.blinks.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert "\nleft," in (tmp_path / "b.csv").read_text()


def test_an_empty_table_of_blinks_says_when_no_lid_was_seen(tmp_path, caplog):
    gazeshift.track(np.zeros_like(IMAGES), fps=30, blinks=tmp_path / "b.csv")

    assert "no frame's lids could be read" in caplog.text


def test_each_recording_of_a_batch_takes_its_own_timestamps(tmp_path):
    for name, period_s in (("a", 0.01), ("b", 0.02)):
        (tmp_path / name).mkdir()
        np.savez(tmp_path / name / "eye.npz", image=IMAGES)
        np.save(tmp_path / name / "times.npy", period_s * np.arange(len(IMAGES)))
    recordings = [tmp_path / name / "eye.npz" for name in "ab"]
    tables = gazeshift.track(recordings, out=tmp_path / "out", timestamps="times.npy")

    assert [table.read_text().splitlines()[-1].split(",")[1] for table in tables] == ["0.030000", "0.060000"]
