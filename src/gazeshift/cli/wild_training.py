"""The `wild` commands that train and score."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from gazeshift import wild
from gazeshift.cli.options import CacheOption
from gazeshift.cli.train import Device

app = Typer()

_SWEEP_SCALES = (-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3)
_DATA_HELP = (
    "A public dataset's folder, a .csv table or an .npz file. To choose a part, add @test, @all, rows as @0:2400, "
    "people as @p01,p02, or all but one as @-p00."
)
Data = Annotated[list[str], Argument(metavar="DATA...", help=_DATA_HELP)]
Out = Annotated[Path, Option(metavar="MODEL", help="The model's folder. The same command resumes a stopped run.")]
Size = Annotated[
    str | None, Option(metavar="tiny|small", help="tiny, the default, is the paper's Swin-T. small suits a CPU.")
]
Init = Annotated[
    str | None,
    Option(metavar="MODEL|FILE|none", help="Where to start. By default tiny downloads torchvision's weights."),
]
Validation = Annotated[
    list[str] | None, Option(metavar="DATA", help="For early stopping. By default, the data's validation splits.")
]
Mode = Annotated[str, Option(metavar="both|image|video", help="Use video as stills and clips, or as one of them.")]
Epochs = Annotated[float | None, Option(help="The most passes over the data. By default 50.")]
Steps = Annotated[int | None, Option(help="The most steps, in place of epochs.")]
Minutes = Annotated[float | None, Option(help="The most time for each network's steps, in place of epochs.")]
BatchSize = Annotated[int | None, Option(help="Over all GPUs. By default 120, or 32 for small.")]
LearningRate = Annotated[float | None, Option(help="At its peak. By default 0.0001, or 0.002 for small.")]
CropScale = Annotated[float | None, Option(help="How much larger than the head box the crop is. By default -0.1.")]
Augment = Annotated[bool, Option(help="Jitter, recolour, blur and flip the crops.")]
HeadBoxes = Annotated[
    str, Option(metavar="auto|detect|annotated", help="Detect head boxes where a dataset has none, always, or never.")
]
Detector = Annotated[str | None, Option(help="The head detector, as in `wild predict`.")]
RuntimeDevice = Annotated[str, Option(metavar="auto|cpu|cuda", help="A GPU needs onnxruntime-gpu.")]
Seed = Annotated[int, Option(help="Of the first weights, the batches and the augmentation.")]


@app.command()
def train(
    data: Data,
    out: Out,
    size: Size = None,
    init: Init = None,
    validation: Validation = None,
    mode: Mode = "both",
    epochs: Epochs = None,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    crop_scale: CropScale = None,
    augment: Augment = True,
    seed: Seed = 0,
    heads: HeadBoxes = "auto",
    detector: Detector = None,
    device: Device = "auto",
    cache_dir: CacheOption = None,
) -> None:
    """Train GaT on stills and clips with 3D gaze labels."""
    folder = wild.train(
        data,
        out,
        size=size,
        init=init,
        validation=validation or (),
        mode=mode,
        epochs=epochs,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        learning_rate=learning_rate,
        crop_scale=crop_scale,
        augment=augment,
        seed=seed,
        heads=heads,
        detector=detector,
        device=device,
        cache_dir=cache_dir,
    )
    print(folder)


@app.command()
def pseudo_label(
    data: Annotated[str, Argument(metavar="DATA", help=f"A video or images with no labels. Or: {_DATA_HELP}")],
    out: Annotated[Path, Option(metavar="LABELS.csv", help="A table for `wild train`.")],
    model: Annotated[str | None, Option(metavar="faces|gat|FOLDER", help="The teacher. By default faces.")] = None,
    mode: Annotated[str, Option(metavar="video|image", help="Whether heads in video are seen in clips.")] = "video",
    heads: HeadBoxes = "auto",
    detector: Detector = None,
    device: RuntimeDevice = "auto",
    cache_dir: CacheOption = None,
) -> None:
    """Label video or images with a teacher, or turn 2D labels into 3D ones as ST-WSGE does."""
    print(
        wild.pseudo_label(
            data, model, out, mode=mode, heads=heads, detector=detector, device=device, cache_dir=cache_dir
        )
    )


@app.command()
def self_train(
    data: Data,
    out: Out,
    weak: Annotated[list[str] | None, Option(metavar="DATA", help="Use only the 2D part of these labels.")] = None,
    size: Size = None,
    init: Init = None,
    validation: Validation = None,
    mode: Mode = "both",
    epochs: Epochs = None,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    crop_scale: CropScale = None,
    augment: Augment = True,
    seed: Seed = 0,
    heads: HeadBoxes = "auto",
    detector: Detector = None,
    device: Device = "auto",
    cache_dir: CacheOption = None,
) -> None:
    """Run all of ST-WSGE: train on the 3D labels, pseudo-label the 2D ones, and train anew on both."""
    folder = wild.self_train(
        data,
        out,
        weak=weak or (),
        size=size,
        init=init,
        validation=validation or (),
        mode=mode,
        epochs=epochs,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        learning_rate=learning_rate,
        crop_scale=crop_scale,
        augment=augment,
        seed=seed,
        heads=heads,
        detector=detector,
        device=device,
        cache_dir=cache_dir,
    )
    print(folder)


@app.command()
def benchmark(
    data: Data,
    model: Annotated[
        list[str] | None, Option(metavar="faces|gat|FOLDER", help="It may be repeated. faces is scored beside it.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a report. It shows some heads.")
    ] = None,
    overlay: Annotated[Path | None, Option(metavar="FILE.png", help="Draw all models' gaze on some heads.")] = None,
    mode: Mode = "both",
    crop_scale: Annotated[list[float] | None, Option(help="In place of the model's own. It may be repeated.")] = None,
    sweep: Annotated[bool, Option("--sweep", help="Try the crop scales from -0.3 to 0.3.")] = False,
    every: Annotated[int, Option(help="Score one labelled head in so many.")] = 1,
    heads: HeadBoxes = "auto",
    detector: Detector = None,
    device: RuntimeDevice = "auto",
    cache_dir: CacheOption = None,
) -> None:
    """Score models on the test splits of datasets."""
    from gazeshift.wild.models import with_default
    from gazeshift.wild.reports.scores import as_text

    scales = set(crop_scale or ())
    if sweep:
        scales.update(_SWEEP_SCALES)
    results = wild.benchmark(
        data,
        with_default(model or []),
        mode=mode,
        crop_scales=sorted(scales),
        every=every,
        report=report,
        overlay=overlay,
        heads=heads,
        detector=detector,
        device=device,
        cache_dir=cache_dir,
    )
    print(json.dumps(results, indent=1) if as_json else as_text(results))
