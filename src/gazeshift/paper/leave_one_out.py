"""The leave-one-person-out protocol: one model for each held-out person, trained without that person."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gazeshift.api.train import train
from gazeshift.datasets.crops import Crops
from gazeshift.datasets.split import Split
from gazeshift.errors import SettingsError
from gazeshift.paper.methods import embed_fixations, open_model
from gazeshift.paper.protocols import Trial, errors_by_person_deg
from gazeshift.tracking.model import Model
from gazeshift.training.recipe import Recipe

log = logging.getLogger(__name__)

TUNED = " fine-tuned"  # Ends the name of a method.


@dataclass(frozen=True)
class FoldModels:
    name: str
    origin: str
    models: Mapping[str, Path]  # By the person that each one left out.
    embedding_size: int

    def errors_deg(
        self, split: Split, trials: Mapping[int, Sequence[Trial]], calibrators: Sequence[str], *, head_pose: bool
    ) -> dict[tuple[int, str], dict[str, float]]:
        """Return each person's error for each K and calibrator. A model embeds only the rows that its fold uses."""
        errors_deg: dict[tuple[int, str], dict[str, float]] = {(k, name): {} for k in trials for name in calibrators}
        for person, folder in self.models.items():
            own = {k: [t for t in of_k if split.people[t.test[0]] == person] for k, of_k in trials.items()}
            used = [np.r_[trial.calibration, trial.test] for of_k in own.values() for trial in of_k]
            if not used:
                continue
            rows = np.unique(np.concatenate(used))
            (fixations,), _, _ = embed_fixations(split[rows], [open_model(folder, split)], head_pose=head_pose)
            for (k, calibrator), people_deg in errors_deg.items():
                renumbered = [Trial(rows.searchsorted(t.calibration), rows.searchsorted(t.test)) for t in own[k]]
                if renumbered:
                    people_deg |= errors_by_person_deg(fixations, renumbered, calibrator)
        return errors_deg


def has_folds(split: Split) -> bool:
    return isinstance(split, Crops) and len(np.unique(split.people)) > 1


def check_folds(split: Split) -> None:
    if not has_folds(split):
        raise SettingsError(f"Fine-tuning for each fold needs eye crops of several people, which {split.root} is not.")


def train_folds(split: Split, name: str, out: Path, **options: Any) -> FoldModels:
    """Train into `out`/fold-1 and so on, each time on everyone else. `options` are those of `train`."""
    models = {}
    # The folders are numbered, since a person's name in an array may be any text.
    for number, person in enumerate(np.unique(split.people).tolist(), start=1):
        log.info("%s, without %s", name, person)
        models[person] = train(split.root, out / f"fold-{number}", leave_out=person, **options)
    first = open_model(next(iter(models.values())), split)
    origin = f"{len(models)} models, each trained without its test person. The first: {first.origin}"
    return FoldModels(name, origin, models, len(first.embed(np.zeros(split.size_wh[::-1], np.uint8), "")))


def check_unseen(folder: Path, split: Split) -> None:
    if seen := open_model(folder, split).seen_people:
        raise SettingsError(
            f"{folder} has seen the test person {seen[0]}, and fine-tuning cannot undo that. Start from a model of "
            "other people, or train each fold from random weights with `gazeshift compare`."
        )


def tuning_recipe(folder: Path, split: Split) -> Recipe | None:
    """Return what fine-tunes a model, or None if it does not learn without labels."""
    check_unseen(folder, split)
    recipe = Recipe.from_settings(Model(folder).settings.recipe)
    if not recipe.is_self_supervised:
        log.info("%s does not learn from unlabelled images, so it is scored as it is.", folder)
        return None
    if recipe.network.encoder is not None:
        raise SettingsError(f"{folder} has an encoder of your own. Give its recipe to `gazeshift compare --fine-tune`.")
    return recipe.overridden(pretrained=None)
