"""What `benchmark` scores: our models, and other people's ONNX encoders and tables of embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx

from gazeshift.core.progress import progress
from gazeshift.core.runtime import open_session
from gazeshift.datasets.crops import Crops
from gazeshift.datasets.split import Split, in_parallel
from gazeshift.errors import ModelError, RecordingError, TableError
from gazeshift.geometry import aspect_scale
from gazeshift.paper.protocols import Fixations, nearest_to_median
from gazeshift.sources.framing import resized
from gazeshift.tables.table import read_table
from gazeshift.tracking.model import Model, model_folder
from gazeshift.tracking.preprocessing import prepare

INTENSITY_RANGES = {
    "0..1": (1 / 255, 0),
    "-1..1": (2 / 255, -1),
    "0..255": (1, 0),
}  # The gain and offset of 8-bit grey.
_MAX_TABLE_COLUMNS = 4096


@dataclass(frozen=True)
class Method:
    name: str
    origin: str  # What it started from and how long it trained.
    embed: Callable[[np.ndarray, str], np.ndarray]  # From one eye's image and its file's name.
    pupil_scale: np.ndarray | None = None
    seen_people: tuple[str, ...] = ()  # Test people who were in its training data.
    takes_head_pose: bool = True  # Where the calibrator is given it.


def describe_training(model: Model) -> str:
    facts = model.settings.training or {}
    data = f" of {facts['dataset']}" if "dataset" in facts else ""
    start = "the built-in model" if facts["started_from"] == "starter" else facts["started_from"]
    text = (
        f"From {start}; {facts['steps']:,} steps in {facts['seconds']:,.0f} s on the {facts['device'].upper()}, "
        f"on {facts['frames']:,} frames{data}."
    )
    if model.folder == model_folder(None):
        return f"The built-in model, which has seen only simulated eyes. {text}"
    return text


def open_method(path: Path, split: Split, intensities: str) -> Method:
    if path.is_file():
        return _onnx_method(path, split, intensities) if path.suffix.lower() == ".onnx" else _table_method(path, split)
    return open_model(path, split)


def open_model(folder: Path, split: Split) -> Method:
    model = Model(folder)
    settings, view = model.settings, model.settings.framing.left
    model.check_crop(settings.framing, [split.size_wh])
    aspect = np.divide(*view.size_wh(split.size_wh))
    seen = set(split.person_keys()) & set((settings.training or {}).get("people", []))
    return Method(
        model.folder.resolve().name,
        describe_training(model),
        lambda image, _: model.encode(prepare(image, view, settings.input_wh)[None], aspect)[0][0],
        aspect_scale(aspect) if settings.has_keypoints and settings.finds_pupil else None,
        tuple(sorted(key.partition("/")[2] for key in seen)),
    )


def _onnx_method(path: Path, split: Split, intensities: str) -> Method:
    try:
        graph = onnx.load(path).SerializeToString()  # This also gathers weights that are kept in a second file.
    except Exception as error:  # Protobuf's and ONNX's errors share no other base.
        raise ModelError(f"{path} is not an ONNX file, or its weights are missing. Export it again.") from error
    session = open_session(graph, str(path), "Export it again.")
    first, *others = session.get_inputs()
    if others or first.type != "tensor(float)" or len(first.shape) != 4 or first.shape[1] not in (1, 3):
        raise ModelError(
            f"{path} must take one float32 input of shape (batch, 1 or 3, height, width). "
            "For a model from `gazeshift train`, give its folder."
        )
    batch, channels, height, width = (
        side if isinstance(side, int) else free
        for side, free in zip(first.shape, (1, 1, *split.size_wh[::-1]), strict=True)
    )
    gain, offset = INTENSITY_RANGES[intensities]

    def embed(image: np.ndarray, _: str) -> np.ndarray:
        grey = resized(image, (width, height)).astype(np.float32) * gain + offset
        try:
            return session.run(None, {first.name: np.tile(grey, (batch, channels, 1, 1))})[0].reshape(batch, -1)[0]
        except Exception as error:
            raise ModelError(f"{path} fails on a {width}x{height} image. Export it with a fixed size.") from error

    return Method(path.stem, f"An ONNX encoder, given {width}×{height} images with intensities {intensities}.", embed)


def _table_method(path: Path, split: Split) -> Method:
    numbers = [f"e{n}" for n in range(_MAX_TABLE_COLUMNS)]
    table = read_table(path, ("image", "e1"), numbers, text=("image",))
    numbers = [name for name in numbers if name in table.columns]
    for name in numbers:
        table.refuse(~np.isfinite(table.columns[name]), name, "it must be finite")
    values, rows = np.column_stack([table.columns[name] for name in numbers]), split.rows_in(table)
    if (rows < 0).any():
        raise TableError(
            f"{path} has no row for {split.files[rows < 0][0]}. All methods are scored on the same images."
        )
    row_of = dict(zip(split.files.flat, rows.flat, strict=True))
    return Method(path.stem, f"A table of {len(numbers)} numbers for each image.", lambda _, file: values[row_of[file]])


def embed_fixations(
    split: Split, methods: Sequence[Method], *, head_pose: bool = False
) -> tuple[list[Fixations], np.ndarray, int]:
    """Read each image once. Return each method's view of the fixations, their rows, and how many were damaged."""
    damaged: list[str] = []

    def embed(row: int) -> list[np.ndarray]:
        images = {file: split.image(row, eye) for eye, file in enumerate(split.files[row])}
        whole = [(image, file) for file, image in images.items() if image is not None]
        damaged.extend(file for file, image in images.items() if image is None)
        if len(whole) < split.eyes:
            return []
        return [np.array([method.embed(*eye) for eye in whole], np.float32) for method in methods]

    order = np.argsort(split.fixations, kind="stable")
    embedded = ((row, found) for row, found in zip(order, in_parallel(embed, order), strict=True) if found)
    chosen: list[list[tuple[int, np.ndarray]]] = [[] for _ in methods]
    with progress("Embedding") as report:
        for fixation, members in groupby(embedded, lambda member: split.fixations[member[0]]):
            rows, found = zip(*members, strict=True)
            for method, picks, embeddings in zip(methods, chosen, zip(*found, strict=True), strict=True):
                if not np.isfinite(embeddings).all():
                    raise ModelError(f"{method.name} gives NaN near {split.files[rows[0], 0]}. Check that encoder.")
                best = nearest_to_median(np.array(embeddings))
                picks.append((rows[best], embeddings[best]))
            report(fixation / (split.fixations[order[-1]] + 1))
    if not chosen[0]:
        raise RecordingError(f"{split.root}: no frame set has all its images whole. Extract it again.")
    views = []
    for method, picks in zip(methods, chosen, strict=True):
        kept, values = map(np.array, zip(*picks, strict=True))
        labels = split.angles_deg[kept], split.people[kept], split.wearings[kept]
        view = Fixations(values, *labels, method.pupil_scale, isinstance(split, Crops))
        if head_pose and method.takes_head_pose and isinstance(split, Crops):
            view = replace(view, poses_deg=split.poses_deg[kept])
        views.append(view)
    return views, kept, len(damaged)
