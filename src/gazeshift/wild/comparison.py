"""Several models on the same labelled heads."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazeshift.core.progress import progress
from gazeshift.errors import SettingsError
from gazeshift.faces.networks import FaceNetworks
from gazeshift.wild.datasets.clips import clip_rows, is_moving
from gazeshift.wild.datasets.index import Heads
from gazeshift.wild.datasets.predicting import Method, Predictions, predict_faces, predict_heads
from gazeshift.wild.gat.model import PeopleModel
from gazeshift.wild.models import built_in_name, open_model
from gazeshift.wild.reports.scores import FACE_FOUND, Score, gain_by_direction, scores, trivial_scores
from gazeshift.wild.training.seen import load_seen

Models = dict[str, PeopleModel | FaceNetworks]
_Gazes = dict[tuple[str, float], np.ndarray]  # By mode and crop scale.


class Comparison(NamedTuple):
    scores: list[Score]
    rows: np.ndarray  # Those that were scored.
    gazes: dict[str, np.ndarray]  # Each model's, in its first mode and at the scale nearest its own.
    in_video: dict[str, tuple[Method, np.ndarray]]  # Each GaT's at that scale, if it ran in both modes.


def models_by_name(models: Sequence[str | PathLike[str]], device: str) -> Models:
    """Name models after their folders, or by their whole paths where those names clash."""
    names = [built_in_name(model) or Path(model).resolve().name for model in models]
    return {
        name if names.count(name) == 1 else str(model): open_model(model, device=device)
        for name, model in zip(names, models, strict=True)
    }


def score_models(
    heads: Heads, is_scored: np.ndarray, models: Models, mode: str, crop_scales: Sequence[float]
) -> Comparison:
    modes = ["image", "video"] if mode == "both" else [mode]
    if not is_moving(clip_rows(heads)[is_scored]).any():
        if mode == "video":
            raise SettingsError(f"{heads.name} holds no clips, so --mode video has nothing to score. Leave it out.")
        modes = ["image"]
    methods = {
        (name, own_mode, scale): Method(model, own_mode, scale)
        for name, model in models.items()
        if isinstance(model, PeopleModel)
        for own_mode in modes
        for scale in crop_scales or [model.settings.crop_scale]
    }
    with progress(f"Scoring {heads.name}") as advance:
        predicted = predict_heads(heads, np.flatnonzero(is_scored), list(methods.values()), advance)
    scored, gat_gazes = heads[predicted.rows], dict(zip(methods, predicted.gaze, strict=True))
    face_gazes = {
        name: predict_faces(heads, predicted.rows, model)
        for name, model in models.items()
        if isinstance(model, FaceNetworks)
    }
    for gaze in face_gazes.values():
        scored = replace(scored, subsets=scored.subsets | {FACE_FOUND: ~np.isnan(gaze[:, 0])})

    results: list[Score] = []
    shown, in_video = {}, {}
    for name, model in models.items():
        if isinstance(model, FaceNetworks):
            shown[name] = face_gazes[name]
            results += scores(scored, shown[name], np.zeros(len(scored), bool), name)
        else:
            own = {(own_mode, scale): gaze for (owner, own_mode, scale), gaze in gat_gazes.items() if owner == name}
            own_scale = min((scale for _, scale in own), key=lambda scale: abs(scale - model.settings.crop_scale))
            shown[name] = own[modes[0], own_scale]
            if len(modes) == 2:
                in_video[name] = methods[name, "video", own_scale], own["video", own_scale]
            results += _gat_scores(name, model, scored, own, own_scale, predicted)
    return Comparison([*results, *trivial_scores(scored)], predicted.rows, shown, in_video)


def _gat_scores(
    name: str, model: PeopleModel, heads: Heads, gazes: _Gazes, own_scale: float, predicted: Predictions
) -> list[Score]:
    facts = model.settings.training or {}
    trained_on = [*facts.get("data", []), *(f"{piece} (2D)" for piece in facts.get("pseudo_labelled", []))]
    is_seen = np.isin(predicted.picture_keys, load_seen(model.folder))
    results = []
    for (mode, scale), gaze in gazes.items():
        full, *subsets = scores(heads, gaze, is_seen, name, mode, scale, trained_on)
        if (mode, scale) == ("video", own_scale) and ("image", scale) in gazes and heads.has_gaze.any():
            full["video_gain"] = gain_by_direction(heads, gazes["image", scale], gaze)
        results += [full, *subsets]
    return results
