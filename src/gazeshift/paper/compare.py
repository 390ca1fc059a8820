"""Train a list of recipes on a dataset and tabulate them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from gazeshift.api.train import train
from gazeshift.core.extras import require
from gazeshift.datasets.opening import check_dataset_root
from gazeshift.errors import SettingsError
from gazeshift.paper.benchmark_tables import Result
from gazeshift.paper.leave_one_out import TUNED, check_folds, check_unseen, has_folds, train_folds
from gazeshift.paper.methods import open_model
from gazeshift.paper.scoring import FileName, Scorer, spread_over
from gazeshift.training.labels import training_split
from gazeshift.training.picture_cache import DEFAULT_CAP_GB
from gazeshift.training.recipe import SMALL, load_recipe

log = logging.getLogger(__name__)

TABLES = {
    "table3": ("supervised", "features", "vae", "cross-encoder", "paper"),
    "table4": ("cross-encoder", "paper"),
    "table5": ("ablation-1", "ablation-2", "ablation-3", "paper"),
    "table5-remote": ("remote-ablation-1", "remote-ablation-2", "remote-ablation-3", "remote"),
    "table6": ("gamma-0.5", "paper", "gamma-2", "gamma-4"),
    "table7": ("remote-supervised", "remote-cross-encoder", "remote", "remote-resnet18"),
    "table8": (
        "remote-imagenet",
        "remote-autoencoder",
        "remote-simclr",
        "remote-byol",
        "remote-cross-encoder",
        "remote",
    ),
}


def compare(
    dataset: FileName,
    recipes: FileName | Sequence[FileName],
    out: FileName,
    *,
    test: FileName | None = None,
    fine_tune: bool = False,
    seeds: int = 1,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    k: Sequence[int] = (),
    splits: int = 10,
    calibrators: str | Sequence[str] = (),
    head_pose: bool = False,
    device: str = "auto",
    cache_dir: FileName | None = None,
    cache_gb: float = DEFAULT_CAP_GB,
) -> list[Result]:
    """Train recipes from random weights and benchmark them. Finished models are reused, and stopped ones resumed.

    Eye crops of several people, with no `test`, train one model for each held-out person.

    Args:
        dataset: The dataset to train on and, without `test`, to score on.
        recipes: Names, TOML files, or the paper's tables, such as "table5" or "table5-small".
        out: The folder for the models and for report.html.
        test: Another dataset to score on.
        fine_tune: Also adapt each model to `test`, once for each held-out person. "table8" implies it.
        seeds: How often to train each recipe.
        minutes: A budget for each training.
        steps: The steps of each training, instead.
        epochs: Its passes over the frames, instead.
        k: How many fixations calibrate each person, as in `benchmark`.
        splits: How many different calibrations to draw for each K.
        calibrators: Some of "ridge", "default", "polynomial" and "mlp". By default, those that suit each protocol.
        head_pose: For eye crops, give the calibrator the head's yaw and pitch too.
        device: Where to train: "cpu", "cuda", "mps", or "auto" for a GPU if one starts.
        cache_dir: Where training keeps decoded frames, as in `train`.
        cache_gb: The most that those frames may take.

    Returns:
        The results of `benchmark`, averaged over the seeds. With several, each also has `seed_std_deg`.

    Raises:
        SettingsError: An option or a recipe is invalid, or the extra that it needs is not installed.
        RecordingError: A dataset cannot be read.
        TableError: Its labels cannot be used.
        CalibrationError: No one has enough fixations for the smallest K.
        TrainingError: A run learnt nothing.
        OutputError: `out` cannot be written, or holds another run under a recipe's name.
    """
    require("train", "Training")
    if seeds < 1:
        raise SettingsError(f"--seeds must be at least 1, got {seeds}.")
    recipes = [recipes] if isinstance(recipes, str | PathLike) else recipes
    named = _by_name(recipes)
    # A mistake in the last recipe, or in its labels, must not come to light after days of training.
    loaded = [load_recipe(recipe).with_length(minutes, steps, epochs) for recipe in named.values()]
    check_dataset_root(dataset)
    for name, recipe in zip(named, loaded, strict=True):
        if recipe.method == "simulated":
            raise SettingsError(f"The recipe {name} takes no dataset. Score its model with `gazeshift benchmark`.")
        require(recipe.extra, "This recipe")
        if recipe.needs_labels:
            training_split(Path(dataset), recipe)
    report = Path(out) / "report.html"
    scorer = Scorer(test or dataset, report, k, splits, seed=0, calibrators=calibrators, head_pose=head_pose)
    is_own_test = scorer.is_remote and Path(test or dataset).samefile(dataset)
    if is_own_test and not has_folds(scorer.split) and any(recipe.needs_labels for recipe in loaded):
        raise SettingsError(
            f"{dataset} has one person, so a supervised recipe would learn the test labels. Give --test."
        )
    if fine_tune and is_own_test:
        raise SettingsError("--fine-tune adapts models to another dataset. Give that as --test.")
    fine_tune = fine_tune or ("table8" in recipes and not is_own_test)
    if fine_tune:
        check_folds(scorer.split)

    from gazeshift.paper.preprocessed import preprocessed_pixels  # It needs PyTorch.

    methods, folded, recipe_of = [], [], dict[str, str]()
    for seed in range(seeds):
        for name, recipe in zip(named, loaded, strict=True):
            log.info("%s, seed %d", name, seed)
            folder = Path(out) / f"{name}-seed{seed}"
            options: dict[str, Any] = {"recipe": recipe, "seed": seed, "device": device}
            options |= {"cache_dir": cache_dir, "cache_gb": cache_gb}
            recipe_of |= {folder.name: name, folder.name + TUNED: name + TUNED}
            if is_own_test and has_folds(scorer.split) and recipe.method != "frozen":
                folded.append(train_folds(scorer.split, folder.name, folder, init="none", **options))
                continue
            train(dataset, folder, init="none", **options)
            methods.append(replace(open_model(folder, scorer.split), name=folder.name))
            if fine_tune and recipe.is_self_supervised:
                check_unseen(folder, scorer.split)
                tuned = folder.with_name(f"{folder.name}-tuned")
                folded.append(train_folds(scorer.split, folder.name + TUNED, tuned, init=folder, **options))
    results = scorer.score(methods, folded, preprocessed_pixels(loaded, scorer.split))
    return scorer.publish(_over_seeds(results, recipe_of))


def _by_name(recipes: Sequence[FileName]) -> dict[str, str]:
    named: dict[str, str] = {}
    for given in (fspath(recipe) for recipe in recipes):
        table = given.removesuffix(SMALL)
        ending = given.removeprefix(table)
        recipes_meant = [name + ending for name in TABLES[table]] if table in TABLES else [given]
        for recipe in recipes_meant:
            name = Path(recipe).name.removesuffix(".toml")
            if named.setdefault(name, recipe) != recipe:
                raise SettingsError(f"{named[name]} and {recipe} would share the name {name}. Rename one.")
    if not named:
        raise SettingsError("Give at least one recipe.")
    return named


def _over_seeds(results: list[Result], recipe_of: dict[str, str]) -> list[Result]:
    groups: dict[tuple[str, str, str, int], list[Result]] = {}
    for result in results:
        method = recipe_of.get(result["method"]) or str(result["method"])
        groups.setdefault((method, result["protocol"], result["calibrator"], result["k"]), []).append(result)
    merged = []
    for (method, *_), runs in groups.items():
        people_deg = {name: float(np.mean([run["people_deg"][name] for run in runs])) for name in runs[0]["people_deg"]}
        merged.append(runs[0] | {"method": method} | spread_over(people_deg))
        if len(runs) > 1:
            merged[-1]["seed_std_deg"] = float(np.std([run["mean_deg"] for run in runs]))
            merged[-1]["origin"] += f" That is the first of {len(runs)} seeds."
    return merged
