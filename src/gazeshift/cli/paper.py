"""The commands that give the paper's tables and figures."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gazeshift
from gazeshift.cli.options import CacheOption, Fps, Timestamps
from gazeshift.cli.train import CacheSize, Device

Dataset = Annotated[
    Path, Argument(metavar="DATASET", help="VRGaze, OpenEDS2020, NVGaze, MPIIGaze, Columbia Gaze, or an .npz of crops.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")]
Sizes = Annotated[list[int] | None, Option(help="Calibration fixations. By default 17 to 60, or 100 eye crops.")]
Splits = Annotated[int, Option(help="How many different calibrations to draw for each K.")]
Calibrators = Annotated[
    list[str] | None,
    Option(metavar="ridge|default|polynomial|mlp", help="Score only with these. By default, those that suit the data."),
]
HeadPose = Annotated[bool, Option("--head-pose", help="Eye crops: give the calibrator the head's yaw and pitch too.")]
Minutes = Annotated[float | None, Option(help="A budget for each training.")]
Steps = Annotated[int | None, Option(help="Train each for this many steps.")]
Epochs = Annotated[float | None, Option(help="Train each for this many passes over the frames.")]


def _print_results(results: list[dict[str, Any]], as_json: bool) -> None:
    from gazeshift.paper.benchmark_tables import as_text

    print(json.dumps(results, indent=1) if as_json else as_text(results))


def benchmark(
    dataset: Dataset,
    more_models: Annotated[list[Path] | None, Argument(metavar="", hidden=True)] = None,  # As in --model a b c.
    model: Annotated[
        list[Path] | None,
        Option(metavar="MODEL...", help="Model folders, .onnx encoders or .csv embeddings. By default, the built-in."),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
    k: Sizes = None,
    splits: Splits = 10,
    calibrator: Calibrators = None,
    head_pose: HeadPose = False,
    seed: Annotated[int, Option(help="Chooses the splits.")] = 0,
    onnx_levels: Annotated[str, Option(metavar="0..1|-1..1|0..255", help="What an .onnx encoder expects.")] = "0..1",
    fine_tune: Annotated[
        Path | None, Option(metavar="DIR", help="Eye crops: also fine-tune for each fold, without labels, into DIR.")
    ] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    epochs: Epochs = None,
    device: Device = "auto",
    cache_dir: CacheOption = None,
    cache_gb: CacheSize = 1.5,
) -> None:
    """Score encoders on a dataset's held-out people."""
    models = [*(model or []), *(more_models or [])]
    results = gazeshift.benchmark(
        dataset,
        models,
        report=report,
        k=k or (),
        splits=splits,
        calibrators=calibrator or (),
        head_pose=head_pose,
        seed=seed,
        onnx_levels=onnx_levels,
        fine_tune=fine_tune,
        minutes=minutes,
        steps=steps,
        epochs=epochs,
        device=device,
        cache_dir=cache_dir,
        cache_gb=cache_gb,
    )
    _print_results(results, as_json)


def compare(
    dataset: Dataset,
    recipes: Annotated[
        list[str],
        Argument(metavar="RECIPE...", help="Names, files, or table3 to table8. Up to table6, -small suits a CPU."),
    ],
    out: Annotated[Path, Option(help="The folder for the models and report.html. Finished models are reused.")],
    test: Annotated[Path | None, Option(metavar="DATASET", help="Score on another dataset.")] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Also fine-tune on --test, for each held-out person.")
    ] = False,
    seeds: Annotated[int, Option(help="How often to train each recipe.")] = 1,
    minutes: Minutes = None,
    steps: Steps = None,
    epochs: Epochs = None,
    as_json: AsJson = False,
    k: Sizes = None,
    splits: Splits = 10,
    calibrator: Calibrators = None,
    head_pose: HeadPose = False,
    device: Device = "auto",
    cache_dir: CacheOption = None,
    cache_gb: CacheSize = 1.5,
) -> None:
    """Train recipes on a dataset, from random weights, and tabulate them."""
    results = gazeshift.compare(
        dataset,
        recipes,
        out,
        test=test,
        fine_tune=fine_tune,
        seeds=seeds,
        minutes=minutes,
        steps=steps,
        epochs=epochs,
        k=k or (),
        splits=splits,
        calibrators=calibrator or (),
        head_pose=head_pose,
        device=device,
        cache_dir=cache_dir,
        cache_gb=cache_gb,
    )
    _print_results(results, as_json)


def inspect(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder from `train`, or starter for the built-in model.")],
    recordings: Annotated[list[Path], Argument(metavar="RECORDING...", help="Recordings, or one dataset.")],
    report: Annotated[Path, Option(metavar="FILE.html", help="The report to write.")],
    targets: Annotated[Path | None, Option(metavar="TARGETS.csv", help="Gaze labels for a single recording.")] = None,
    fps: Fps = None,
    timestamps: Timestamps = None,
) -> None:
    """Show what a model has learnt, in one report."""
    gazeshift.inspect(model, recordings, report, targets=targets, fps=fps, timestamps=timestamps)
    print(report)
