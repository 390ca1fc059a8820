"""One training of an eye encoder with its inputs settled. It needs no PyTorch, so a finished run returns at once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from gazeshift.core.extras import require
from gazeshift.core.fingerprint import short_fingerprint
from gazeshift.datasets.opening import dataset_among
from gazeshift.datasets.split import Split
from gazeshift.errors import ModelError, SettingsError, TrainingError
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, open_recording
from gazeshift.sources.recording import Recording
from gazeshift.tables.timestamps import TimestampSource, each_with_timestamps
from gazeshift.tracking.model import STARTER, Model, ModelSettings
from gazeshift.tracking.webcam.opening import face_advice, open_face
from gazeshift.training.frame_cache import recording_fingerprint
from gazeshift.training.labels import training_split
from gazeshift.training.recipe import Recipe, built_in_names, load_recipe

log = logging.getLogger(__name__)

_NEAR_EYE_RECIPE, _REDIRECTION_RECIPE, _CROP_RECIPE = "fast", "redirection", "remote-fast"
_MOST_CROP_HEIGHT_PX = 48
_STARTER_KEY_0_2_0 = "27addcf9aa7cd33957009a38a9e0c927"

Length = tuple[float | None, int | None, float | None]  # Minutes, steps and epochs.


@dataclass(frozen=True)
class TrainingData:
    """Recordings, or a dataset's training split. The `starter` recipe has neither."""

    recordings: Sequence[Recording]
    split: Split | None
    fingerprints: list[str]

    @property
    def sizes_wh(self) -> set[tuple[int, int]]:
        if self.split is not None:
            return {self.split.size_wh}
        return {size_wh for recording in self.recordings for size_wh in recording.sizes_wh.values()}

    @property
    def clip_names(self) -> list[str]:
        if self.split is not None:
            return [str(self.split.root)]
        return [
            f"{recording.name}, {eye} eye" if len(recording.sizes_wh) > 1 else recording.name
            for recording in self.recordings
            for eye in recording.sizes_wh
        ]

    def shows_eye_crops(self, framing: Framing) -> bool:
        """An ordinary camera gives an eye few pixels, in a wide strip."""
        views_wh = [framing.view(eye).size_wh(size) for one in self.recordings for eye, size in one.sizes_wh.items()]
        return all(
            height <= _MOST_CROP_HEIGHT_PX and width >= 1.5 * height for width, height in views_wh or self.sizes_wh
        )


@dataclass(frozen=True)
class EncoderJob:
    recipe: Recipe
    data: TrainingData
    start: Model | None
    framing: Framing
    fps: float | None
    seed: int

    @classmethod
    def of(
        cls,
        sources: Sequence[Source],
        chosen_recipe: str | PathLike[str] | Recipe | None,
        length: Length,
        *,
        init: str | PathLike[str] | None,
        seed: int,
        leave_out: str | None,
        framing: Framing | None,
        fps: float | None,
        timestamps: TimestampSource | None,
        face: bool = False,
    ) -> "EncoderJob":
        """The arguments are those of `train`. With no recipe, the starting model or else the frames' size chooses."""
        if chosen_recipe is None and face:
            chosen_recipe = _CROP_RECIPE
        if chosen_recipe is None and init not in (None, "none"):
            chosen_recipe = _recipe_for(Model(init).settings)
        recipe = chosen_recipe if isinstance(chosen_recipe, Recipe) else load_recipe(chosen_recipe or _NEAR_EYE_RECIPE)
        recipe = recipe.with_length(*length)
        require(recipe.extra, "This recipe")
        if recipe.method == "simulated" and sources:
            raise SettingsError("This recipe takes no recordings.")
        if recipe.method != "simulated" and not sources:
            raise SettingsError("Give at least one recording.")
        if not 0 <= seed < 2**63:
            raise SettingsError(f"The seed must be a whole number from 0, got {seed}.")
        start = None if (recipe.init if init is None else init) == "none" else Model(init)
        if start is not None and chosen_recipe in built_in_names():  # A built-in network may have changed since.
            recipe = recipe.with_network_of(start.settings.recipe)
        if start is not None:
            _check_fits(start.settings, recipe, init or recipe.init)
        framing = framing or (start.settings.framing if start else Framing())
        if face:
            # The framing is that of the whole picture, so it must not travel with a model of crops.
            data, framing = _face_data(sources, recipe, leave_out, framing, fps, timestamps), Framing()
        else:
            data = _open_data(sources, recipe, leave_out, framing, fps, timestamps)
        if chosen_recipe is None and data.shows_eye_crops(framing):
            log.info("These are small eye crops, so the recipe is %s. For a headset, give --recipe fast.", _CROP_RECIPE)
            recipe, start = load_recipe(_CROP_RECIPE).with_length(*length), None
        if not recipe.is_remote and data.recordings and (advice := face_advice(sources[0], framing)):
            raise TrainingError(f"In this video, no usable eye was seen. {advice}")
        if start is not None:
            start.check_crop(framing, data.sizes_wh)
        return cls(recipe, data, start, framing, fps, seed)

    def by_redirection(self) -> "EncoderJob":
        """Return this job with redirection alone in place of its recipe, for as long."""
        given = self.recipe.optimisation
        recipe = load_recipe(_REDIRECTION_RECIPE).with_length(given.minutes, given.steps, given.epochs)
        return replace(self, recipe=recipe, start=None)

    def earlier_fingerprint(self, cache_gb: float) -> str | None:
        """Return what release 0.2.0 stored for this job, if its other built-in model makes that differ."""
        is_built_in = self.start is not None and self.start.folder == STARTER
        return self._fingerprint(_STARTER_KEY_0_2_0, cache_gb) if is_built_in else None

    def _fingerprint(self, start_key: str | None, cache_gb: float) -> str:
        """The cache's size belongs to it, since it decides which frames are learnt from."""
        files = [file for file in (self.recipe.encoder_file, self.recipe.pretrained_file) if file and file.exists()]
        inputs = self.data.fingerprints + [short_fingerprint(file.read_bytes()) for file in files]
        return short_fingerprint(inputs, self.recipe, self.framing, self.fps, self.seed, start_key, cache_gb)

    def model_settings(self, cache_gb: float) -> ModelSettings:
        recipe, start = self.recipe, self.start
        start_key = None if start is None else short_fingerprint(start.graph)
        return ModelSettings(
            input_wh=recipe.input_wh,
            has_keypoints=recipe.has_keypoints,
            reads_state=recipe.method in ("simulated", "warp") or (start is not None and start.settings.reads_state),
            framing=self.framing,
            frame_sizes_wh=[list(size_wh) for size_wh in sorted(self.data.sizes_wh)],
            recipe=recipe.to_json(),
            fingerprint=self._fingerprint(start_key, cache_gb),
            training=None,
        )

    def origin(self) -> dict[str, Any]:
        """What the model says of its start and its data. It may be shared, so names come without their folders."""
        split = self.data.split
        # `benchmark` flags test people whom a model has seen, in this run or in one that it started from.
        people: set[str] = set()
        if self.start is None:
            started_from = self.recipe.to_json()["pretrained"] or "random weights"
        else:
            started_from = self.start.folder.resolve().name
            people.update((self.start.settings.training or {}).get("people", []))
        if split is not None and self.recipe.method != "frozen":
            people.update(split.person_keys())
        facts = {"started_from": started_from, "seed": self.seed}
        if people:
            facts["people"] = sorted(people)
        if split is not None:
            facts["dataset"] = f"{split.root.resolve().name} ({split.layout})"
        return facts


def _recipe_for(start: ModelSettings) -> str:
    if start.is_remote:
        return _CROP_RECIPE
    return _NEAR_EYE_RECIPE if start.finds_pupil else _REDIRECTION_RECIPE


def _open_data(
    sources: Sequence[Source],
    recipe: Recipe,
    leave_out: str | None,
    framing: Framing,
    fps: float | None,
    timestamps: TimestampSource | None,
) -> TrainingData:
    root = dataset_among(sources)
    if root is not None:
        if timestamps is not None:
            raise SettingsError("--timestamps is for recordings. A dataset has its own times.")
        split, fingerprint = training_split(root, recipe, leave_out)
        return TrainingData([], split, [fingerprint])
    if recipe.needs_labels:
        raise SettingsError("This recipe learns from labels, so give it a dataset's folder.")
    if leave_out is not None:
        raise SettingsError("--leave-out names a person in a dataset of eye crops. Of recordings, just give fewer.")
    recordings = [open_recording(source, framing, fps) for source in each_with_timestamps(sources, timestamps)]
    return TrainingData(recordings, None, [recording_fingerprint(recording) for recording in recordings])


def _face_data(
    sources: Sequence[Source],
    recipe: Recipe,
    leave_out: str | None,
    framing: Framing,
    fps: float | None,
    timestamps: TimestampSource | None,
) -> TrainingData:
    from gazeshift.training.face_crops import face_crops  # Eye cameras start faster without it.

    if not recipe.is_remote or recipe.needs_labels or leave_out is not None:
        raise SettingsError(
            f"--face takes a recipe for unlabelled eye crops, such as {_CROP_RECIPE}, and no --leave-out."
        )
    faces = [open_face(source, framing, fps) for source in each_with_timestamps(sources, timestamps)]
    crops = open_recording(face_crops(faces))
    return TrainingData([crops], None, [recording_fingerprint(crops)])


def _check_fits(start: ModelSettings, recipe: Recipe, name: str | PathLike[str]) -> None:
    if start.input_wh != recipe.input_wh or start.has_keypoints != recipe.has_keypoints:
        raise ModelError(f"The model {name} has another network than this recipe. Use its recipe, or --init none.")
