"""The report of `wild benchmark`."""

import base64
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure

from gazeshift.outputs.report import figure_uri, render_page
from gazeshift.wild.reports.scores import FULL, Score, glossary, notes, tables


def people_report(
    results: Sequence[Score], sheets: Mapping[str, np.ndarray], strips: Mapping[str, tuple[str, dict[str, np.ndarray]]]
) -> str:
    """`sheets` holds each dataset's overlay, and `strips` a model's name with its pictures of clips, all in RGB."""
    datasets = []
    for name, (title, rows) in zip(dict.fromkeys(r["dataset"] for r in results), tables(results).items(), strict=True):
        own = [result for result in results if result["dataset"] == name and result["crop_scale"] is not None]
        has_sweep, gains = len({r["crop_scale"] for r in own}) > 1, [r for r in own if "video_gain" in r]
        model, pictures = strips.get(name, ("", {}))
        datasets.append(
            {
                "title": title,
                "rows": rows,
                "sweep": figure_uri(_by_crop_scale(own)) if has_sweep else None,
                "gain": figure_uri(_by_direction(gains)) if gains else None,
                "sheet": _jpeg_uri(sheets[name]),
                "strips_model": model,
                "strips": {kind: _jpeg_uri(picture) for kind, picture in pictures.items()},
            }
        )
    return render_page("wild/reports/report.html", datasets=datasets, notes=notes(results), glossary=glossary(results))


def _jpeg_uri(picture: np.ndarray) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(cv2.imencode('.jpg', picture[..., ::-1])[1].tobytes()).decode()}"


def _by_crop_scale(results: Sequence[Score]) -> Figure:
    """Figure S2. One model at several scales makes a line, and so do several models at one scale each."""
    is_swept = len({(r["method"], r["crop_scale"]) for r in results}) > len({r["method"] for r in results})
    lines: dict[str, dict[str, list[Score]]] = {}
    for result in sorted(results, key=lambda r: r["crop_scale"] or 0):
        label = f"{result['method']}, {result['mode']}" if is_swept else str(result["mode"])
        lines.setdefault(label, {}).setdefault(result["subset"], []).append(result)
    has_front_and_back = {"40", "Back"} <= {result["subset"] for result in results}
    figure = Figure(figsize=(10 if has_front_and_back else 6, 4), layout="constrained")
    axes = figure.subplots(1, 2 if has_front_and_back else 1, squeeze=False)[0]
    axes[0].set(xlabel="Crop scale (the crop is 1 + this times the head box)", ylabel="Mean error (°), all heads")
    for subsets in lines.values():
        scales = [result["crop_scale"] for result in subsets[FULL]]
        errors_deg = {subset: [result["mean_deg"] for result in own] for subset, own in subsets.items()}
        axes[0].plot(scales, errors_deg[FULL], "o-")
        if has_front_and_back:
            axes[1].set(
                xlabel="Mean error (°), gaze within 20° of the camera", ylabel="Mean error (°), gaze away from it"
            )
            axes[1].plot(errors_deg["40"], errors_deg["Back"], "o-")
            for scale, *point in zip(scales, errors_deg["40"], errors_deg["Back"], strict=True):
                axes[1].annotate(f"{scale:g}", (point[0], point[1]), (4, 4), textcoords="offset points")
    _legend(figure, axes[0].lines, list(lines))
    return figure


def _by_direction(results: Sequence[Score]) -> Figure:
    """Figure S3."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    axis, bars = figure.subplots(), []
    axis.axhline(0, color="grey", lw=1)
    for number, result in enumerate(results):
        middles, means, deviations = np.transpose(
            [((b["from_deg"] + b["to_deg"]) / 2, b["mean_deg"], b["std_deg"]) for b in result["video_gain"]]
        )
        bars.append(axis.errorbar(middles + 0.5 * number, means, deviations, fmt="o-", capsize=3))
    axis.set(xlabel="True gaze's angle from the camera (°)", ylabel="Image error − video error (°)")
    _legend(figure, bars, [result["method"] for result in results])
    return figure


def _legend(figure: Figure, handles: Sequence, labels: list[str]) -> None:
    for text in figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4)).get_texts():
        text.set_parse_math(False)  # They hold users' folder names.
