"""The pictures of `inspect`'s report."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from gazeshift.outputs.report import figure_uri, render_page
from gazeshift.paper.cost import multiply_adds
from gazeshift.paper.embedding_analysis import EmbeddingAnalysis
from gazeshift.paper.methods import describe_training

_COLUMNS = 6
_SOURCES = 3
_LEGEND_NAMES = 10
_WHOLE_IMAGE = (-1, 1, 1, -1)  # In the image points of `geometry`.


def inspection_facts(analysis: EmbeddingAnalysis) -> dict[str, Any]:
    return {
        "frames": len(analysis.embeddings),
        "embedding_size": analysis.embeddings.shape[1],
        "encoder_parameters": analysis.probe.encoder_parameters,
        "all_parameters": analysis.probe.parameters,
        "multiply_adds": multiply_adds(analysis.model),
        "cosine_distances": {
            name.lower(): {"lighting_changes": lit, "gaze_changes": moved}
            for name, (lit, moved) in analysis.disentanglement().items()
        },
    }


def inspection_report(
    title: str, analysis: EmbeddingAnalysis, facts: dict[str, Any], labels_deg: np.ndarray | None
) -> str:
    """`labels_deg` holds all the gaze labels, of which the analysis has a sample."""
    rows = analysis.distinct(analysis.rows_by_eye[0], _COLUMNS)
    attention = None
    if analysis.probe.can_redirect:
        attention = analysis.probe.redirect(analysis.frames.images[rows], analysis.embeddings[rows])[1]
    figures = {
        "keypoints": _keypoints(analysis, rows, attention),
        "maps": _maps(analysis),
        "quadrants": _quadrants(analysis),
    }
    if losses := (analysis.model.settings.training or {})["losses"]:
        figures["curve"] = _curve(losses)
    if analysis.probe.can_redirect:
        figures |= _redirections(analysis)
    if labels_deg is not None:
        figures["labels"] = _labels(analysis, labels_deg)
    return render_page(
        "paper/inspection.html",
        title=title,
        origin=describe_training(analysis.model),
        facts=facts,
        has_labels=analysis.has_labels,
        has_attention=attention is not None,
        has_local_contrast=analysis.model.settings.recipe.get("contrast") == "local",
        keypoints=facts["embedding_size"] // 2 if analysis.model.settings.has_keypoints else 0,
        figures={name: figure_uri(figure) for name, figure in figures.items()},
    )


def _grid(analysis: EmbeddingAnalysis, cells: list[list[np.ndarray | None]]) -> tuple[Figure, np.ndarray]:
    aspect = float(analysis.frames.aspects[0])
    figure = Figure(figsize=(10, 10 / len(cells[0]) / aspect * len(cells) + 0.2), layout="constrained", frameon=False)
    axes = figure.subplots(len(cells), len(cells[0]), squeeze=False)
    for axis, image in zip(axes.flat, (image for row in cells for image in row), strict=True):
        axis.set_axis_off()
        if image is not None:
            axis.imshow(image, cmap="gray", vmin=0, vmax=255, extent=_WHOLE_IMAGE, aspect=1 / aspect)
    return figure, axes


def _keypoints(analysis: EmbeddingAnalysis, rows: np.ndarray, attention: np.ndarray | None) -> Figure:
    """Frames with their keypoints and, below, the attention that each part of them receives."""
    images, embeddings = list(analysis.frames.images[rows]), analysis.embeddings[rows]
    figure, axes = _grid(analysis, [images] if attention is None else [images, images])
    for column, embedding in enumerate(embeddings):
        if analysis.model.settings.has_keypoints:
            x, y = embedding.reshape(-1, 2).T
            axes[0, column].scatter(x[1:], y[1:], c="#3cf", s=18)
            axes[0, column].scatter(x[0], y[0], c="#f33", s=18)
        if attention is not None:
            axis, style = axes[1, column], {"cmap": "inferno", "alpha": 0.55, "interpolation": "bilinear"}
            axis.imshow(attention[column], extent=_WHOLE_IMAGE, aspect=axis.get_aspect(), **style)
    return figure


def _redirections(analysis: EmbeddingAnalysis) -> dict[str, Figure]:
    images, eyes = analysis.frames.images, analysis.rows_by_eye
    sources = [analysis.distinct(rows, 1)[0] for rows in eyes[:_SOURCES]]
    targets = analysis.distinct(eyes[0], _COLUMNS + 1)[1:]

    def grid(top: list[Any], embeddings: np.ndarray) -> Figure:
        cells = [[None, *top]]
        for source in sources:
            copies = np.repeat(images[source][None], len(embeddings), axis=0)
            cells.append([images[source], *analysis.probe.redirect(copies, embeddings)[0]])
        return _grid(analysis, cells)[0]

    ends = targets[[0, np.linalg.norm(analysis.gazes[targets] - analysis.gazes[targets[0]], axis=1).argmax()]]
    first, last = analysis.embeddings[ends]
    between = [images[ends[0]], *[None] * (_COLUMNS - 2), images[ends[1]]]
    return {
        "redirection": grid(list(images[targets]), analysis.embeddings[targets]),
        "interpolation": grid(between, np.linspace(first, last, _COLUMNS)),
    }


def _maps(analysis: EmbeddingAnalysis) -> Figure:
    spaces = {"Gaze": analysis.embeddings, "Appearance": analysis.appearances}
    shown = {name: values for name, values in spaces.items() if values is not None}
    figure = Figure(figsize=(10, 3.4 * len(shown) + 0.4), layout="constrained")
    labels = ("yaw", "pitch") if analysis.has_labels else ("the pupil's x", "the pupil's y")
    units = ("Degrees to the right", "Degrees up")
    if not analysis.has_labels:
        units = ("Half widths right of the middle", "Half heights above the middle")
    for axes, (name, values) in zip(figure.subplots(len(shown), 3, squeeze=False), shown.items(), strict=True):
        # A random start, since the usual one divides by the spread, which a still eye lacks.
        points = TSNE(perplexity=min(30, len(values) // 3), init="random", random_state=0).fit_transform(values)
        dots = [axes[0].scatter(*points[rows].T, s=9) for rows in analysis.rows_by_eye]
        for axis, gaze, unit in zip(axes[1:], analysis.gazes.T, units, strict=True):
            figure.colorbar(axis.scatter(*points.T, c=gaze, s=9, cmap="viridis"), label=unit)
        for axis, label in zip(axes, ("person or eye", *labels), strict=True):
            axis.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
            axis.set_title(f"{name} embedding,\nby {label}", fontsize=10)
    if len(dots) <= _LEGEND_NAMES:
        names = [analysis.frames.eyes[rows[0]] for rows in analysis.rows_by_eye]
        for text in figure.legend(dots, names, loc="outside lower center", ncols=5).get_texts():
            text.set_parse_math(False)
    return figure


def _quadrants(analysis: EmbeddingAnalysis) -> Figure:
    own = analysis.embeddings[analysis.rows_by_eye[0]]
    scores = (analysis.embeddings - own.mean(axis=0)) / (own.std(axis=0) + 1e-9)
    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True)
    for axis, (name, rows) in zip(axes.flat, analysis.quadrants().items(), strict=True):
        axis.set_title(f"{name}: {len(rows)} frames", fontsize=10)
        axis.xaxis.get_major_locator().set_params(integer=True)
        if len(rows):
            axis.plot(np.arange(1, scores.shape[1] + 1), scores[rows].T, ".-", color="C0", alpha=0.25, lw=0.8)
    figure.supxlabel("Which number of the embedding", fontsize=10)
    figure.supylabel("Its value (standard deviations from this eye's mean)", fontsize=10)
    return figure


def _labels(analysis: EmbeddingAnalysis, labels_deg: np.ndarray) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    everyone, one = figure.subplots(1, 2, sharex=True, sharey=True)
    figure.colorbar(everyone.hexbin(*labels_deg.T, gridsize=30, mincnt=1), label="Frames")
    one.plot(*analysis.gazes[analysis.rows_by_eye[0]].T, ".")
    for axis, title in ((everyone, "All labels"), (one, "The frames of one eye on this page")):
        axis.set(title=title, xlabel="Yaw (°)", ylabel="Pitch (°)")
    return figure


def _curve(losses: list[float]) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    axis = figure.subplots()
    axis.plot(100 * np.arange(1, len(losses) + 1) / len(losses), losses, ".-")
    axis.set(xlabel="Share of the run (%)", ylabel="Loss (no unit)", xlim=(0, 101))
    return figure
