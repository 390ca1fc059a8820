"""One GaT training with its inputs settled: its fingerprint, its claim on a folder, and its run."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gazeshift.core.atomic import check_folder
from gazeshift.core.extras import require
from gazeshift.core.fingerprint import fingerprint, short_fingerprint
from gazeshift.core.model_folder import WEIGHTS_FILE
from gazeshift.core.progress import progress
from gazeshift.errors import ModelError, SettingsError
from gazeshift.training.output_folder import is_trained
from gazeshift.training.picture_cache import PictureCache
from gazeshift.wild.datasets.index import Heads
from gazeshift.wild.datasets.labels import turned_onto
from gazeshift.wild.datasets.opening import Data, as_data, open_heads
from gazeshift.wild.datasets.predicting import GazeModel, Method, predict_heads
from gazeshift.wild.gat.model import PeopleModel, PeopleSettings
from gazeshift.wild.training.box_source import BoxSource
from gazeshift.wild.training.recipe import GatRecipe
from gazeshift.wild.training.seen import load_seen

if TYPE_CHECKING:
    from gazeshift.training.engine.distributed import DistributedContext

log = logging.getLogger(__name__)

_VERSION = 1  # Raise it when training changes.
_TINY_CPU_BATCH = 4  # A clip takes about 1 GB.


@dataclass(frozen=True)
class TrainingJob:
    datasets: Sequence[Heads]
    validation: Sequence[Heads]
    recipe: GatRecipe
    init: str | Path
    boxes: BoxSource
    distributed: "DistributedContext"
    weak: Sequence[Heads] = ()

    @classmethod
    def of(
        cls,
        datasets: Sequence[Heads],
        own_validation: Iterable[Heads | None],
        *,
        validation: Data | Sequence[Data] = (),
        init: str | PathLike[str] | None = None,
        heads: str = "auto",
        detector: str | PathLike[str] | None = None,
        device: str = "auto",
        cache_dir: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> "TrainingJob":
        if not datasets:
            raise SettingsError("Give at least one dataset with 3D labels.")
        require("vision", "Training GaT")
        start, recipe = _start_and_recipe(init, {name: value for name, value in settings.items() if value is not None})
        checks = [open_heads(piece, "validation") for piece in as_data(validation)]
        for check in checks:
            if not check.has_gaze.any():
                raise SettingsError(f"{check.name} has only 2D labels, and validation needs 3D ones.")
        checks, boxes = checks or [*filter(None, own_validation)], BoxSource(heads, detector, cache_dir)

        from gazeshift.training.engine.distributed import DistributedContext

        distributed = DistributedContext(device)
        if recipe.size == "tiny" and distributed.device.type == "cpu" and recipe.batch_size is None:
            log.warning("On a CPU the full-size network trains very slowly, in batches of 4. Try --size small.")
            recipe = replace(recipe, batch_size=_TINY_CPU_BATCH)
        return cls(datasets, checks, recipe, start, boxes, distributed)

    def claim(self, out: Path) -> bool:
        """Refuse a folder that holds anything but this run, and say whether there is work left."""
        from gazeshift.wild.gat.sizes import SIZES

        parts = [[(heads.fingerprint(), self.boxes.key(heads)) for heads in part] for part in self._parts]
        shape = SIZES[self.recipe.size]
        run_key = short_fingerprint(_VERSION, parts, self.recipe, shape, _start_key(self.init))
        with self.distributed.main_process_first():
            if is_trained(out, run_key, PeopleSettings.load):
                return False
            check_folder(out)
            recipe = self.recipe
            PeopleSettings(recipe.size, shape.input_px, recipe.crop_scale, run_key, None, recipe.black_gaps).save(out)
        return True

    @property
    def _parts(self) -> tuple[Sequence[Heads], ...]:
        return self.datasets, self.validation, self.weak

    def run(self, out: Path, teacher: Path | None = None) -> None:
        """Train into a claimed folder. The `teacher` model labels the weak data first."""
        from gazeshift.wild.gat.files import load_gat
        from gazeshift.wild.training.run import TorchModel, train_gat
        from gazeshift.wild.training.start import starting_network

        mode = self.recipe.mode
        with self.distributed.main_process_first():
            network = starting_network(self.recipe.size, self.init, self.recipe.seed)
            datasets, validation, weak = (
                [self.boxes.boxed(heads, heads.has_gaze | heads.has_direction, mode) for heads in part]
                for part in self._parts
            )
        if teacher is not None:
            log.info("Stage 2 of 3: turning 2D labels into 3D ones.")
            model = TorchModel(load_gat(teacher), PeopleSettings.load(teacher), self.distributed.device)
            weak = [pseudo_labelled(heads, model, "image" if mode == "image" else "video") for heads in weak]
            del model
            log.info("Stage 3 of 3: training a new network on both.")
        # Names without their folders, since a model may be shared.
        facts: dict[str, object] = {
            "started_from": "random weights" if self.init == "none" else Path(self.init).name,
            **{
                role: [Path(heads.name).name or heads.layout for heads in part]
                for role, part in zip(("data", "validation", "pseudo_labelled"), self._parts, strict=True)
            },
        }
        seen = load_seen(self.init) if isinstance(self.init, Path) else np.zeros(0, np.uint64)
        settings, cache = PeopleSettings.load(out), PictureCache.at(self.boxes.cache_dir)
        train_gat(
            network, datasets + weak, validation, self.recipe, settings, out, self.distributed, facts, seen, cache
        )


def pseudo_labelled(heads: Heads, model: GazeModel, mode: str) -> Heads:
    """Give every head with a 2D label a 3D one, and no other head any."""
    with progress("Pseudo-labelling") as report:
        method = Method(model, mode, model.settings.crop_scale)
        rows, predicted, _ = predict_heads(heads, np.flatnonzero(heads.has_direction), [method], report)
    gaze = np.full((len(heads), 3), np.nan)
    gaze[rows] = turned_onto(predicted[0], heads.directions[rows])
    return replace(heads, gaze=gaze)


def _start_and_recipe(init: str | PathLike[str] | None, settings: dict[str, Any]) -> tuple[str | Path, GatRecipe]:
    """A model to fine-tune lends its size and crop scale."""
    if init is None or init in ("none", "kinetics"):
        recipe = GatRecipe(**settings)
        if init == "kinetics" and recipe.size != "tiny":
            raise SettingsError("The Kinetics weights fit only --size tiny. Use --init none.")
        return str(init or ("kinetics" if recipe.size == "tiny" else "none")), recipe
    if Path(init).is_file():
        return Path(init), GatRecipe(**settings)
    own = PeopleModel(init).settings
    if settings.get("size", own.size) != own.size:
        raise ModelError(f"{init} has the size {own.size}. Leave out --size, or use --init none.")
    return Path(init), replace(GatRecipe(own.size, crop_scale=own.crop_scale), **settings)


def _start_key(init: str | Path) -> str:
    if isinstance(init, str):
        return init
    weights = init / WEIGHTS_FILE if init.is_dir() else init
    return fingerprint(weights.read_bytes())
