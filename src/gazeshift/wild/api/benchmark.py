"""Score models on labelled heads."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gazeshift.core.atomic import check_output, write_whole
from gazeshift.core.suffixes import check_suffix
from gazeshift.errors import SettingsError
from gazeshift.wild.comparison import models_by_name, score_models
from gazeshift.wild.datasets.opening import Data, as_data, open_heads
from gazeshift.wild.models import FACES
from gazeshift.wild.prediction.overlay import check_picture, write_picture
from gazeshift.wild.reports.scores import Score, true_gaze
from gazeshift.wild.reports.sheet import draw_sheet
from gazeshift.wild.reports.strips import draw_strips
from gazeshift.wild.training.box_source import BoxSource
from gazeshift.wild.training.recipe import MODES, check_choice, check_crop_scale

PathLike = str | os.PathLike[str]


def benchmark(
    data: Data | Sequence[Data],
    models: PathLike | Sequence[PathLike] = FACES,
    *,
    mode: str = "both",
    crop_scales: Sequence[float] = (),
    every: int = 1,
    report: PathLike | None = None,
    overlay: PathLike | None = None,
    heads: str = "auto",
    detector: PathLike | None = None,
    device: str = "auto",
    cache_dir: PathLike | None = None,
) -> list[Score]:
    """Score each model on the test split of each dataset, beside trivial baselines. It needs no PyTorch.

    Args:
        data: One or more of: a public dataset's folder, a table, an .npz file or a mapping of arrays.
        models: One or more of: a GaT's folder, "faces" for the default of `predict`, and "gat" for the authors'
            weights once `predict` has downloaded them.
        mode: "image", "video" or "both".
        crop_scales: In place of each model's own.
        every: Score one labelled head in so many.
        report: An .html file for the tables and figures. It shows some of the heads.
        overlay: A .png or .jpg file for all models' gaze on some heads.
        heads: Detect head boxes where a dataset has none ("auto"), always ("detect") or never ("annotated").
        detector: The head detector, as in `predict`.
        device: "auto", "cpu" or "cuda". A GPU needs onnxruntime-gpu.
        cache_dir: Where detections are kept. By default, the user's cache.

    Returns:
        A score for each method, dataset, mode, crop scale and subset.

    Raises:
        GazeShiftError: A setting, dataset or model cannot be used, or an output cannot be written.
    """
    check_choice("mode", mode, MODES)
    for scale in crop_scales:
        check_crop_scale(scale)
    if every < 1:
        raise SettingsError(f"--every must be 1 or more, got {every}.")
    named = models_by_name([models] if isinstance(models, str | os.PathLike) else models, device)
    datasets = {opened.name: opened for opened in (open_heads(piece, "test") for piece in as_data(data))}
    if not (named and datasets):
        raise SettingsError("Give at least one dataset and one --model.")
    if len(datasets) < len(as_data(data)):
        raise SettingsError("Give each dataset once, and arrays one mapping at a time.")
    if report is not None:
        from gazeshift.outputs.report import SIGNATURE
        from gazeshift.wild.reports.report import people_report  # Matplotlib takes a second to import.

        check_suffix(Path(report), "report", ".html", ".htm")
        check_output(Path(report), "report", SIGNATURE)
    if overlay is not None:
        if report is not None and Path(report).resolve() == Path(overlay).resolve():
            raise SettingsError(f"{overlay} is both the report and the overlay. Give each its own name.")
        check_picture(Path(overlay), ())

    results, sheets, strips, boxes = [], {}, {}, BoxSource(heads, detector, cache_dir)
    for name, dataset in datasets.items():
        is_scored = np.zeros(len(dataset), bool)
        is_scored[np.flatnonzero(~np.isnan(true_gaze(dataset)[:, 0]))[::every]] = True
        boxed = boxes.boxed(dataset, is_scored, mode)
        found = score_models(boxed, is_scored, named, mode, crop_scales)
        results += found.scores
        if report is not None or overlay is not None:
            sheets[name] = draw_sheet(boxed[found.rows], found.gazes)
        if report is not None and found.in_video:
            first = next(iter(found.in_video))
            strips[name] = first, draw_strips(boxed, found.rows, found.gazes[first], *found.in_video[first])
    if report is not None:
        write_whole(Path(report), people_report(results, sheets, strips).encode(errors="backslashreplace"))
    if overlay is not None:
        write_picture(Path(overlay), np.vstack(list(sheets.values())))
    return results
