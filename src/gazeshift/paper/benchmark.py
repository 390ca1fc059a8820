"""Score encoders on a dataset's held-out people, under the paper's protocols."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from gazeshift.errors import SettingsError
from gazeshift.paper.benchmark_tables import Result
from gazeshift.paper.leave_one_out import TUNED, check_folds, train_folds, tuning_recipe
from gazeshift.paper.methods import INTENSITY_RANGES, open_method
from gazeshift.paper.scoring import FileName, Scorer
from gazeshift.tracking.model import model_folder
from gazeshift.training.picture_cache import DEFAULT_CAP_GB


def benchmark(
    dataset: FileName,
    models: FileName | Sequence[FileName] = (),
    *,
    report: FileName | None = None,
    k: Sequence[int] = (),
    splits: int = 10,
    calibrators: str | Sequence[str] = (),
    head_pose: bool = False,
    seed: int = 0,
    onnx_levels: str = "0..1",
    fine_tune: FileName | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    device: str = "auto",
    cache_dir: FileName | None = None,
    cache_gb: float = DEFAULT_CAP_GB,
) -> list[Result]:
    """Score encoders on a dataset's held-out people, beside baselines that need no training.

    Args:
        dataset: The folder of VRGaze, OpenEDS2020, NVGaze, MPIIGaze or Columbia Gaze, or an .npz file of eye crops.
        models: Folders from `train`, ONNX encoders or CSV tables of embeddings. By default, the built-in model.
        report: An HTML file to write.
        k: How many fixations calibrate each person. By default the paper's 17 to 60, or 100 eye crops.
        splits: How many different calibrations to draw for each K.
        calibrators: Some of "ridge", "default", "polynomial" and "mlp". By default, those that suit each protocol.
        head_pose: For eye crops, give the calibrator the head's yaw and pitch too.
        seed: Chooses those calibrations, and seeds a fine-tuning.
        onnx_levels: The intensities that an ONNX encoder expects: "0..1", "-1..1" or "0..255".
        fine_tune: For eye crops, a folder into which each model is also fine-tuned once for each held-out person,
            without labels and without that person.
        minutes: A budget for each fine-tuning.
        steps: The steps of each fine-tuning, instead.
        epochs: Its passes over the frames, instead.
        device: Where to train: "cpu", "cuda", "mps", or "auto" for a GPU if one starts.
        cache_dir: Where training keeps decoded frames, as in `train`.
        cache_gb: The most that those frames may take.

    Returns:
        A dictionary for each method, protocol, calibrator and K, with the keys `method`, `embedding_size`, `protocol`,
        `calibrator`, `head_pose`, `k`, `mean_deg` and `std_deg` (both over people), `people_deg`, `origin` and
        `seen_people`.

    Raises:
        SettingsError: An option is invalid, or a model to fine-tune has seen a test person.
        RecordingError: `dataset` is not a dataset, or its images cannot be read.
        TableError: Its labels, or a table of embeddings, cannot be used.
        ModelError: A model is damaged, or does not fit the images.
        CalibrationError: No one has enough fixations for the smallest K.
        TrainingError: A fine-tuning learnt nothing.
        OutputError: An output cannot be written, or would replace something else.
    """
    if onnx_levels not in INTENSITY_RANGES:
        raise SettingsError(f"--onnx-levels must be one of {', '.join(INTENSITY_RANGES)}; got {onnx_levels!r}.")
    if fine_tune is None and (minutes, steps, epochs) != (None, None, None):
        raise SettingsError("--minutes, --steps and --epochs are the length of a fine-tuning. Give --fine-tune too.")
    paths = [*map(model_folder, [models] if isinstance(models, str | PathLike) else models)]
    scorer = Scorer(dataset, report, k, splits, seed, calibrators=calibrators, head_pose=head_pose)
    methods, folded = [open_method(path, scorer.split, onnx_levels) for path in paths or [model_folder(None)]], []
    if fine_tune is not None:
        check_folds(scorer.split)
        tunable = {m.name: path for m, path in zip(methods, paths, strict=False) if path.is_dir()}
        if not tunable:
            raise SettingsError("--fine-tune needs a --model folder from `gazeshift train`.")
        options: dict[str, Any] = {"minutes": minutes, "steps": steps, "epochs": epochs, "seed": seed, "device": device}
        options |= {"cache_dir": cache_dir, "cache_gb": cache_gb}
        for name, recipe in {name: tuning_recipe(path, scorer.split) for name, path in tunable.items()}.items():
            if recipe is not None:
                out, start = Path(fine_tune) / name, tunable[name]
                folded.append(train_folds(scorer.split, name + TUNED, out, recipe=recipe, init=start, **options))
    return scorer.publish(scorer.score(methods, folded))
