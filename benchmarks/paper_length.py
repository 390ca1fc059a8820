"""Train `paper-small` and its rivals for long, and follow their error and their attention on the way.

Each leg starts from the model before it and doubles the training so far. Its learning rate falls to zero, so every
checkpoint is a finished model. After each leg, length.png and length.json are written again. At the end, each recipe's
last model is tested with steady and with changing light and fit. Run the same command again to resume it.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from paper_methods import CALIBRATORS, CONDITIONS, STEPS, add_options, simulated_people

import gazeshift
from gazeshift.core.atomic import write_whole
from gazeshift.core.fingerprint import short_fingerprint
from gazeshift.datasets.split import Split, spread_rows
from gazeshift.paper.benchmark_tables import Result, as_text
from gazeshift.paper.methods import open_model
from gazeshift.paper.preprocessed import preprocessed_pixels
from gazeshift.paper.scoring import Scorer
from gazeshift.sources.framing import View
from gazeshift.tracking.model import Model
from gazeshift.tracking.preprocessing import prepare
from gazeshift.training.labels import feature_labels
from gazeshift.training.probe import Probe
from gazeshift.training.recipe import load_recipe

RECIPES = ("paper-small", "paper-plus-small", "vae-small", "cross-encoder-small")
LEGS = 5  # 16 times the first.
AUTHORS_REDIRECTIONS = 48e6
IRIS_RADIUS = 0.14  # In widths of the picture: 5.9 mm of about 40, less what the camera's slant takes.
ATTENTION_FRAMES = 200
ERROR_TICKS_DEG = (2, 3, 4, 6, 10, 15)


def weight_on_iris(folder: Path, split: Split) -> float | None:
    """Return the loss's mean weight on the source's iris over that on its whole frame. Chance is 1."""
    model = Model(folder)
    if model.settings.recipe["method"] != "attention":
        return None
    size_wh, pupils_px = model.settings.input_wh, feature_labels(split, load_recipe("features"))[:, 0, :2]
    rows = np.flatnonzero(np.isfinite(pupils_px[:, 0]))
    rows = rows[spread_rows(len(rows), ATTENTION_FRAMES)]
    images = np.stack([prepare(split.image(row, 0), View(), size_wh) for row in rows])
    maps = Probe(model).redirect(images, model.encode(images, 1.0)[0])[1]
    places_px = np.indices(split.size_wh).T
    ratios = []
    for attention, pupil_px in zip(maps, pupils_px[rows], strict=True):
        weights = cv2.resize(attention, split.size_wh)
        is_iris = np.linalg.norm(places_px - pupil_px, axis=2) < IRIS_RADIUS * split.size_wh[0]
        ratios.append(weights[is_iris].mean() / weights.mean())
    return float(np.mean(ratios))


def train_leg(root: Path, out: Path, name: str, seed: int, leg: int, first_steps: int) -> Path:
    start = out / f"{name}-seed{seed}-leg{leg - 1}" if leg else "none"
    steps = first_steps * 2 ** max(leg - 1, 0)
    # A seed also chooses the batches, so each leg needs its own.
    folder, own_seed = out / f"{name}-seed{seed}-leg{leg}", 100 * seed + leg
    return gazeshift.train(root, folder, recipe=name, init=start, steps=steps, seed=own_seed)


def open_scorer(condition: str, options: argparse.Namespace) -> Scorer:
    root = simulated_people(condition, options)
    return Scorer(root, None, options.k, options.splits, seed=0, calibrators=CALIBRATORS)


def score(scorer: Scorer, models: dict[Path, str]) -> list[Result]:
    """Score models, each given with its recipe, and the baselines."""
    methods, recipes = [open_model(folder, scorer.split) for folder in models], [*map(load_recipe, models.values())]
    return scorer.score(methods, baselines=preprocessed_pixels(recipes, scorer.split))


def score_leg(scorer: Scorer, models: dict[Path, str], steps: int) -> list[dict]:
    """Return a point for each model and each baseline. Its error is the mean over K."""
    results = score(scorer, models)
    folders, points = {folder.name: folder for folder in models}, []
    for method in dict.fromkeys(result["method"] for result in results):
        own = [result for result in results if (result["method"], result["protocol"]) == (method, "per-wearing")]
        errors_deg = {
            name: float(np.mean([result["mean_deg"] for result in own if result["calibrator"] == name]))
            for name in CALIBRATORS
        }
        point = {"method": method, "embedding_size": own[0]["embedding_size"], "errors_deg": errors_deg}
        if folder := folders.get(method):
            point["method"], point["weight_on_iris"] = models[folder], weight_on_iris(folder, scorer.split)
            point["redirections"] = steps * load_recipe(models[folder]).optimisation.batch_size
        points.append(point)
    return points


def draw_curve(axis: Axes, values: list[tuple[int, float]], label: str, colour: str) -> None:
    """Draw the mean over seeds, and their range."""
    counts = sorted({count for count, _ in values})
    by_count = np.array([[value for own, value in values if own == count] for count in counts])
    axis.plot(counts, by_count.mean(axis=1), "o-", color=colour, label=label)
    axis.fill_between(counts, by_count.min(axis=1), by_count.max(axis=1), color=colour, alpha=0.2)


def plot(points: list[dict]) -> Figure:
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    *error_axes, iris_axis = figure.subplots(1, len(CALIBRATORS) + 1)
    for number, method in enumerate(dict.fromkeys(point["method"] for point in points)):
        own, colour = [point for point in points if point["method"] == method], f"C{number}"
        label = f"{method} ({own[0]['embedding_size']})"
        for axis, name in zip(error_axes, CALIBRATORS, strict=True):
            if "redirections" in own[0]:
                draw_curve(axis, [(point["redirections"], point["errors_deg"][name]) for point in own], label, colour)
            else:
                axis.axhline(own[0]["errors_deg"][name], color=colour, linestyle=":", label=label)
        if own[0].get("weight_on_iris") is not None:
            draw_curve(iris_axis, [(point["redirections"], point["weight_on_iris"]) for point in own], label, colour)
    for axis, name in zip(error_axes, CALIBRATORS, strict=True):
        axis.set(ylabel=f"Error in each wearing, with {name} (°)", yscale="log")
        axis.set_yticks(ERROR_TICKS_DEG, map(str, ERROR_TICKS_DEG))
        axis.tick_params(axis="y", which="minor", labelleft=False)
    iris_axis.axhline(1, color="grey", linewidth=1)
    iris_axis.set(ylabel="The loss's weight on the iris, over its mean", ylim=(0, None))
    for axis in figure.axes:
        axis.axvline(AUTHORS_REDIRECTIONS, color="black", linestyle="--", label="the authors' length")
        axis.set(xscale="log", xlabel="Redirections")
    handles, labels = error_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, title="Method (embedding size)")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--condition", choices=list(CONDITIONS), default="changing")
    parser.add_argument("--recipes", nargs="+", default=RECIPES, help="Built-in ones.")
    parser.add_argument("--steps", type=int, default=STEPS, help="Of the first leg.")
    parser.add_argument("--legs", type=int, default=LEGS)
    parser.add_argument("--rival-legs", type=int, default=LEGS, help="After these, only the first recipe goes on.")
    options = parser.parse_args()

    root, out = simulated_people(options.condition, options), options.out / f"{options.condition}-length"
    points, last_models, scorer = [], {}, open_scorer(options.condition, options)
    for leg in range(options.legs):
        names = options.recipes if leg < options.rival_legs else options.recipes[:1]
        runs = [(name, seed) for name in names for seed in range(options.seeds)]
        models = {train_leg(root, out, name, seed, leg, options.steps): name for name, seed in runs}
        last_models |= dict(zip(runs, models, strict=True))
        scores = out / f"scores-{short_fingerprint(leg, runs, options.k, options.splits)}.json"
        if not scores.exists():
            write_whole(scores, json.dumps(score_leg(scorer, models, options.steps * 2**leg)).encode())
        points += [point for point in json.loads(scores.read_text()) if leg == 0 or "redirections" in point]
        (out / "length.json").write_text(json.dumps(points, indent=1))
        plot(points).savefig(out / "length.png", dpi=110)
    print(*points, sep="\n")
    for condition in CONDITIONS:
        results = score(open_scorer(condition, options), {folder: name for (name, _), folder in last_models.items()})
        (out / f"{condition}.json").write_text(json.dumps(results, indent=1))
        print("", f"With {condition} light and fit", as_text(results), sep="\n\n")


if __name__ == "__main__":
    main()
