import json
import sys

import numpy as np
import pytest
import torch
from paper_datasets import dataset
from torch.utils.flop_counter import FlopCounterMode

import gazeshift
from gazeshift.datasets.opening import open_split
from gazeshift.errors import GazeShiftError
from gazeshift.paper.compare import TABLES
from gazeshift.paper.cost import multiply_adds
from gazeshift.tracking.model import Model
from gazeshift.training.networks.keypoint_encoder import KeypointEncoder
from gazeshift.training.recipe import load_recipe

OWN_ENCODER = """
import torch

class Net(torch.nn.Sequential):
    def __init__(self, input_wh, size):
        super().__init__(torch.nn.AvgPool2d(8), torch.nn.Flatten(), torch.nn.Linear(100, size))
"""
QUICK = {"steps": 3, "k": [8], "splits": 1}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A user's own encoder, trained twice on on-axis eyes and tested on off-axis ones."""
    folder = tmp_path_factory.mktemp("compare")
    (folder / "net.py").write_text(OWN_ENCODER)
    (folder / "mine.toml").write_text('base = "paper-small"\ninput_wh = [80, 80]\nencoder = "net.py:Net"')
    arguments = dataset("openeds"), folder / "mine.toml", folder / "runs"
    options = QUICK | {"test": dataset("vrgaze"), "seeds": 2}
    return folder, lambda: gazeshift.compare(*arguments, **options), gazeshift.compare(*arguments, **options)


def test_compare_averages_seeds_and_skips_what_is_done(compared):
    folder, run_again, results = compared
    weights = sorted((folder / "runs").glob("*/weights.safetensors"))
    stamps = [path.stat().st_mtime_ns for path in weights]
    singles = gazeshift.benchmark(dataset("vrgaze"), [path.parent for path in weights], k=[8], splits=1)
    errors_deg = [r["mean_deg"] for r in singles if (r["protocol"], r["calibrator"]) == ("per-person", "ridge")][:2]

    assert [path.parent.name for path in weights] == ["mine-seed0", "mine-seed1"]
    assert (results[0]["method"], results[-1]["method"]) == ("mine", "constant guess")
    assert (results[0]["mean_deg"], results[0]["seed_std_deg"]) == pytest.approx(
        (np.mean(errors_deg), np.std(errors_deg))
    )
    assert "random weights; 3 steps" in results[0]["origin"] and "(openeds)" in results[0]["origin"]
    assert run_again() == results
    assert [path.stat().st_mtime_ns for path in weights] == stamps
    assert {"local-contrast pixels", "blurred pixels, cut to 12"} < {result["method"] for result in results}
    assert "dark blob" in (folder / "runs" / "report.html").read_text(encoding="utf-8")


def test_every_table_names_recipes_that_exist():
    near_eye = [name for number in range(3, 7) for name in TABLES[f"table{number}"]]
    assert all(load_recipe(name + size) for name in near_eye for size in ("", "-small"))


@pytest.mark.parametrize(("last", "cause"), [("tabel5", "neither a recipe"), ("starter", "takes no dataset")])
def test_a_bad_last_recipe_is_refused_before_any_training(tmp_path, last, cause):
    with pytest.raises(GazeShiftError, match=cause):
        gazeshift.compare(dataset("vrgaze"), ["table5-small", last], tmp_path, **QUICK)
    assert not list(tmp_path.iterdir())


def test_inspect_redirects_without_importing_the_users_encoder(compared, tmp_path):
    model = compared[0] / "runs" / "mine-seed0"
    sys.modules.pop("gazeshift_encoder_net")
    facts = gazeshift.inspect(model, dataset("vrgaze"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert "gazeshift_encoder_net" not in sys.modules
    assert json.loads((model / "model.json").read_text())["recipe"]["encoder"] == "net.py:Net"
    assert (facts["encoder_parameters"], facts["multiply_adds"]) == (101 * 12, 100 * 12 + 2 * 80**3)
    assert list(facts["cosine_distances"]) == ["gaze", "appearance"]
    assert page.count("<img") == 7
    assert "second row" in page and "red dot" not in page
    for path in (tmp_path / "report.html", *model.rglob("*.*")):
        assert not any(folder.encode() in path.read_bytes() for folder in (compared[0].name, "site-packages"))


def test_the_built_in_models_embedding_follows_gaze_and_not_lighting(tmp_path):
    split = open_split(dataset("vrgaze"), held_out=True, labelled=True)
    frames = np.stack([split.image(row, 0) for row in range(25)])
    distances = gazeshift.inspect("starter", frames, tmp_path / "report.html")["cosine_distances"]

    assert distances["gaze"]["gaze_changes"] > 20 * distances["gaze"]["lighting_changes"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "They have no labels" in page and "The built-in model" in page
    assert "second row" not in page and "blue dots" not in page  # It has neither attention nor more keypoints.
    with pytest.raises(GazeShiftError, match="open eye in fewer than"):
        gazeshift.inspect("starter", frames * 0, tmp_path / "dark.html")
    assert not (tmp_path / "dark.html").exists()


def test_operations_are_counted_as_pytorch_counts_them():
    with FlopCounterMode(display=False) as counter:
        KeypointEncoder((128, 96), 1).eval()(torch.zeros(1, 1, 96, 128), torch.ones(1, 2))

    assert 2 * multiply_adds(Model()) == pytest.approx(counter.get_total_flops(), rel=0.02)
