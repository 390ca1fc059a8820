"""GaT's graphs, the authors' checkpoints and their download."""

import hashlib
import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from cartoons import UP, box_table, find_heads, picture
from omegaconf import OmegaConf
from PIL import Image
from torch.nn import functional
from torchvision.models.video import swin3d_t
from torchvision.transforms.v2.functional import resized_crop

from gazeshift import wild
from gazeshift.errors import ModelError, OutputError, SettingsError
from gazeshift.wild.axes import degrees_between
from gazeshift.wild.gat import published as wild_import
from gazeshift.wild.gat.checkpoint import read_checkpoint
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.gat.files import load_gat
from gazeshift.wild.gat.model import PeopleModel, PeopleSettings


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """torchvision's network with seeded weights, and those weights saved in the form of the published checkpoints."""
    torch.manual_seed(0)
    swin = swin3d_t(num_classes=3).eval().requires_grad_(False)
    tensors = {"encoder.encoder.depth_patch_embed.proj.bias": torch.zeros(96)}
    for name, value in swin.state_dict().items():
        if "bias_table" in name or value.ndim == 1:  # As they start, these would hide a mistake.
            value.add_(torch.randn_like(value) * (1 if "bias_table" in name else 0.1))
        if found := re.match(r"features\.(\d)\.(.*)", name):
            stage, is_merging = divmod(int(found[1]), 2)
            name = f"layers.{stage}.{'downsample' if is_merging else 'blocks'}.{found[2]}"
        name = "encoder.encoder." + name.replace("mlp.0", "mlp.fc1").replace("mlp.3", "mlp.fc2")
        tensors[name.replace("encoder.encoder.head", "decoder.gaze.layers.0")] = value
    path = tmp_path_factory.mktemp("published") / wild_import.DEFAULT_CHECKPOINT
    torch.save({"state_dict": tensors}, path)
    return swin, path


@pytest.fixture
def server(published, tmp_path, monkeypatch):
    """Serves the checkpoint on this machine, and lists what is asked of it."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=published[1].parent)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("GAZESHIFT_WEIGHTS_URL", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("GAZESHIFT_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("GAZESHIFT_MODELS", raising=False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield asked
        running.shutdown()


def as_in_the_paper(swin, clips):
    x = (torch.tensor(clips) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    x = x.permute(0, 4, 1, 2, 3).repeat(1, 1, 2 if clips.shape[1] == 1 else 1, 1, 1)
    features = swin.norm(swin.features(swin.patch_embed(x))).permute(0, 4, 1, 2, 3)
    if clips.shape[1] > 1:
        features = functional.interpolate(features, size=8, mode="trilinear", align_corners=True)
    return swin.head(features.mean((-2, -1)).transpose(1, 2)).numpy()


def test_the_download_is_agreed_checked_converted_and_kept(published, server, tmp_path, monkeypatch):
    swin, path = published
    monkeypatch.setitem(wild_import.PUBLISHED_SHA256, path.name, hashlib.sha256(path.read_bytes()).hexdigest())
    shown, heads = [], [(70, 64, UP)]
    table = wild.predict(picture(*heads), boxes=box_table([heads]), accept_licence=lambda t: shown.append(t) or True)
    folder = wild_import.published_model(accept_licence=False)

    assert table["valid"].tolist() == [1]
    assert "non-commercial" in shown[0] and server == [f"/{path.name}"]
    model, network = PeopleModel(folder), load_gat(folder).requires_grad_(False)
    assert model.settings.training["licence"] == "CC BY-NC 4.0" and model.settings.black_gaps
    coarse = np.random.default_rng(0).integers(0, 256, (1, 8, 14, 14, 3), np.uint8)
    clip = coarse.repeat(16, axis=2).repeat(16, axis=3)
    for clips in (clip[0, :2, None], clip):
        expected = as_in_the_paper(swin, clips)
        assert degrees_between(model.gaze(clips), expected).max() < 0.01
        assert degrees_between(network(torch.tensor(clips)), expected).max() < 0.01


def test_without_agreement_nothing_is_downloaded_and_no_gaze_is_written(cli, server, tmp_path):
    Image.fromarray(picture((70, 64, UP))).save(tmp_path / "head.png")
    done = cli(
        "wild",
        "predict",
        tmp_path / "head.png",
        "--out",
        tmp_path / "gaze.csv",
        "--model",
        "gat",
        fails="--accept-licence",
    )
    with pytest.raises(SettingsError):
        wild.predict(tmp_path / "head.png", accept_licence=lambda _: False)

    assert "non-commercial" in done.stderr and "vision" in done.stderr
    assert server == [] and not (tmp_path / "gaze.csv").exists()


@pytest.mark.parametrize(("name", "message"), [(None, "SHA-256 differs"), ("gat_gaze360.ckpt", "cannot be downloaded")])
def test_a_wrong_or_missing_download_leaves_nothing(server, tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(wild_import, "DEFAULT_CHECKPOINT", name or wild_import.DEFAULT_CHECKPOINT)
    with pytest.raises(ModelError, match=message):
        wild.predict(picture(), detector=find_heads, accept_licence=True)

    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_pickled_code_is_not_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": {}, "hook": Toucher()}, tmp_path / "hooked.ckpt")
    with pytest.raises(ModelError, match=r"hooked\.ckpt"):
        wild.import_checkpoint(tmp_path / "hooked.ckpt", tmp_path / "model")

    assert [path.name for path in tmp_path.iterdir()] == ["hooked.ckpt"]


def test_a_checkpoint_of_the_authors_training_script_gives_its_weights_and_runs_nothing(published, tmp_path):
    class Writer:
        def __reduce__(self):
            return np.save, (str(tmp_path / "ran"), [1])

    OmegaConf.register_new_resolver("started", lambda: "today", use_cache=True, replace=True)
    settings = OmegaConf.create({"solver": {"lr": 1e-4, "decay_steps": [10, 20]}, "run": "${started:}"})
    assert settings.run == "today"  # It is now in the settings' cache.
    tensors = torch.load(published[1], weights_only=True, mmap=True)["state_dict"]
    state = {f"model._orig_mod.{name}": value for name, value in tensors.items()} | {"criterion.w": torch.ones(1)}
    network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.GELU())
    extras = {"net": network, "solver": settings.solver, "norm": partial(torch.nn.LayerNorm, eps=1), "hook": Writer()}
    torch.save({"epoch": 49, "state_dict": state, "hyper_parameters": extras}, tmp_path / "last.ckpt")

    assert read_checkpoint(tmp_path / "last.ckpt").head.weight.equal(published[0].head.weight)
    assert [path.name for path in tmp_path.iterdir()] == ["last.ckpt"]


@pytest.mark.parametrize(("facts", "black_gaps"), [({"imported_from": "gat.ckpt"}, True), ({"steps": 9}, False)])
def test_a_model_stored_by_0_2_0_gets_the_gaps_that_it_learnt(tmp_path, facts, black_gaps):
    stored = json.loads((Path(__file__).parents[1] / "fixtures/people-format-1/model/model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"training": facts}))

    assert PeopleSettings.load(tmp_path).black_gaps == black_gaps


@pytest.mark.parametrize("kind", ["text", "truncated", "headless"])
def test_a_broken_checkpoint_gives_no_model(published, tmp_path, kind):
    path = tmp_path / "broken.ckpt"
    if kind == "headless":
        tensors = torch.load(published[1], weights_only=True, mmap=True)["state_dict"]
        torch.save({"state_dict": {k: v for k, v in tensors.items() if "decoder" not in k}}, path)
    else:
        with published[1].open("rb") as file:
            path.write_bytes(file.read(10**5) if kind == "truncated" else b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match=r"broken\.ckpt.*Download it again"):
        wild.import_checkpoint(path, tmp_path / "model")

    assert not (tmp_path / "model").exists()


def test_import_replaces_no_other_model_or_folder(published, cartoon_folder):
    for out in (cartoon_folder, published[1].parent, published[1]):
        with pytest.raises(OutputError):
            wild.import_checkpoint(published[1], out)


@pytest.mark.parametrize("frames", [1, 8])
def test_a_trained_small_network_and_its_graph_agree(cartoon_folder, frames):
    network = load_gat(cartoon_folder).requires_grad_(False)
    clips = np.random.default_rng(0).integers(0, 256, (11, frames, network.input_px, network.input_px, 3), np.uint8)

    assert degrees_between(PeopleModel(cartoon_folder).gaze(clips), network(torch.tensor(clips))).max() < 0.01


@pytest.mark.parametrize(
    ("box", "top_left_side"), [((100, 50, 180, 150), (59, 95, 90)), ((-90, -40, 310, 360), (-4, -70, 360))]
)
def test_crops_are_resized_as_torchvision_does(box, top_left_side):
    image = np.random.default_rng(0).integers(0, 256, (300, 260, 3), np.uint8)
    top, left, side = top_left_side
    expected = resized_crop(torch.tensor(image).permute(2, 0, 1), top, left, side, side, [224, 224], antialias=True)

    assert np.abs(crop_head(image, box, 224) - expected.permute(1, 2, 0).numpy().astype(int)).max() <= 2
