"""Scores of gaze on people in ordinary images, and their tables."""

from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from gazeshift.wild.axes import degrees_between, unit
from gazeshift.wild.datasets.index import Heads

FULL, FACE_FOUND = "Full", "Face found"
_NO_ANSWER_DEG = 90.0  # The mean error of a random direction.
_AT_CAMERA = np.array([0.0, 0.0, -1.0])
_BIN_DEG = 10
_GLOSSARY = {
    "faces": "the default of `wild predict`. A head on which it finds no face counts as 90°, like a random guess",
    "at the camera": "a baseline that always answers a look into the lens",
    "mean label": "a baseline that always answers the mean of the test labels",
    "image": "the model sees one frame",
    "video": "the model sees 8 frames at 8 fps, and the fourth is scored",
    "Crop scale": "GaT's crop is 1 + this times the head box",
    FULL: "all heads",
    "180": "gaze within 90° of the camera",
    "40": "gaze within 20° of the camera",
    "Back": "gaze more than 90° from the camera",
    "Face": "heads whose face the dataset marks",
    FACE_FOUND: "heads on which `faces` found a face",
    "Heads": "how many were scored; the last row holds counts, not errors",
}


class Score(TypedDict):
    """The angular error of one method on one subset of a dataset.

    Attributes:
        method: A model's name, "faces", or a fixed answer: "at the camera" or "mean label".
        mode: "image" or "video" for a GaT; None for other methods.
        crop_scale: The scale of GaT's crops; None for other methods.
        trained_on: The names of the model's training data.
        dataset: As it was given.
        subset: "Full", or one of the dataset's own.
        labels: "3D", or "2D" if the error is the angle within the image.
        count: The heads that were scored.
        seen: How many of them are in pictures that the model was trained or validated on.
        mean_deg: The mean error.
        median_deg: The median error.
        std_deg: The error's standard deviation.
        video_gain: For video mode on "Full": the error of image mode less its own, in bins of 10° from the camera.
    """

    method: str
    mode: str | None
    crop_scale: float | None
    trained_on: list[str]
    dataset: str
    subset: str
    labels: str
    count: int
    seen: int
    mean_deg: float
    median_deg: float
    std_deg: float
    video_gain: NotRequired[list[dict[str, float]]]


def true_gaze(heads: Heads) -> np.ndarray:
    """Return the (N, 3) labels. Those of a dataset with only 2D labels lie in the image's plane."""
    return heads.gaze if heads.has_gaze.any() else np.pad(heads.directions, [(0, 0), (0, 1)])


def errors_deg(heads: Heads, gaze: np.ndarray) -> np.ndarray:
    errors = degrees_between(gaze if heads.has_gaze.any() else gaze * (1, 1, 0), true_gaze(heads))
    return np.nan_to_num(errors, nan=_NO_ANSWER_DEG)


def scores(
    heads: Heads,
    gaze: np.ndarray,
    is_seen: np.ndarray,
    method: str,
    mode: str | None = None,
    crop_scale: float | None = None,
    trained_on: Sequence[str] = (),
) -> Iterator[Score]:
    """Score (N, 3) gaze on the whole dataset, and on each subset that has a head."""
    errors = errors_deg(heads, gaze)
    for subset, mask in {FULL: np.ones(len(heads), bool), **heads.subsets}.items():
        if mask.any():
            yield {
                "method": method,
                "mode": mode,
                "crop_scale": crop_scale,
                "trained_on": list(trained_on),
                "dataset": heads.name,
                "subset": subset,
                "labels": "3D" if heads.has_gaze.any() else "2D",
                "count": int(mask.sum()),
                "seen": int(is_seen[mask].sum()),
                "mean_deg": round(float(errors[mask].mean()), 4),
                "median_deg": round(float(np.median(errors[mask])), 4),
                "std_deg": round(float(errors[mask].std()), 4),
            }


def trivial_scores(heads: Heads) -> Iterator[Score]:
    """What one fixed answer scores. The mean label has seen the test labels, so it flatters."""
    answers = {"at the camera": _AT_CAMERA} if heads.has_gaze.any() else {}
    mean = unit(true_gaze(heads).mean(axis=0))
    if np.isfinite(mean).all():
        answers["mean label"] = mean
    for method, answer in answers.items():
        yield from scores(heads, answer, np.zeros(len(heads), bool), method)


def gain_by_direction(heads: Heads, image_gaze: np.ndarray, video_gaze: np.ndarray) -> list[dict[str, float]]:
    """Figure S3: the error of image mode less that of video mode, by the true gaze's angle from the camera."""
    gains_deg = errors_deg(heads, image_gaze) - errors_deg(heads, video_gaze)
    bins = np.minimum(degrees_between(heads.gaze, _AT_CAMERA), 179) // _BIN_DEG
    return [
        {
            "from_deg": int(number * _BIN_DEG),
            "to_deg": int((number + 1) * _BIN_DEG),
            "count": int((bins == number).sum()),
            "mean_deg": round(float(gains_deg[bins == number].mean()), 4),
            "std_deg": round(float(gains_deg[bins == number].std()), 4),
        }
        for number in np.unique(bins)
    ]


def tables(results: Sequence[Score]) -> dict[str, list[list[str]]]:
    """Return the cells of a table for each dataset, header first."""
    laid_out = {}
    for dataset in dict.fromkeys(result["dataset"] for result in results):
        own = [result for result in results if result["dataset"] == dataset]
        counts = {result["subset"]: str(result["count"]) for result in own}
        rows = [["Method", "Mode", "Crop scale", *counts]]
        for method, mode, scale in dict.fromkeys((r["method"], r["mode"], r["crop_scale"]) for r in own):
            line = [r for r in own if (r["method"], r["mode"], r["crop_scale"]) == (method, mode, scale)]
            cells = [f"{r['mean_deg']:.2f} *" if r["seen"] else f"{r['mean_deg']:.2f}" for r in line]
            rows.append([method, mode or "", "" if scale is None else f"{scale:g}", *cells])
        title = f"{dataset}, 2D labels: the angle within the image" if own[0]["labels"] == "2D" else dataset
        laid_out[title] = [*rows, ["Heads", "", "", *counts.values()]]
    return laid_out


def notes(results: Sequence[Score]) -> list[str]:
    found = [f"{r['method']} was trained on {', '.join(r['trained_on'])}." for r in results if r["trained_on"]]
    found += [
        f"* {r['method']} was trained or validated on the pictures of {r['seen']} of the {r['count']} heads in "
        f"{r['dataset']}, so this is no test."
        for r in results
        if r["seen"] and r["subset"] == FULL
    ]
    return list(dict.fromkeys(found))


def glossary(results: Sequence[Score]) -> dict[str, str]:
    """Explain the rows and columns that these scores have."""
    used = {word for r in results for word in (r["method"], r["mode"], r["subset"])}
    if any(r["crop_scale"] is not None for r in results):
        used.add("Crop scale")
    return {term: meaning for term, meaning in _GLOSSARY.items() if term in used or term == "Heads"}


def as_text(results: Sequence[Score]) -> str:
    lines = ["Mean angular error in degrees."]
    for title, rows in tables(results).items():
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    terms = [f"{term}: {meaning}." for term, meaning in glossary(results).items()]
    return "\n".join([*lines, "", *notes(results), *terms])
