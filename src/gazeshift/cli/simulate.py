"""The `demo` and `simulate` commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gazeshift
from gazeshift.cli.evaluate import print_scores


def demo(
    out: Annotated[Path, Option(help="The folder for everything that the demo makes.")] = Path("gazeshift-demo"),
    minutes: Annotated[
        float | None,
        Option(help="How long to train: by default 1 with the train extra. With 0, the built-in model is used."),
    ] = None,
    seconds: Annotated[float, Option(help="How much video to simulate.")] = 15,
) -> None:
    """Simulate a wearer, train if PyTorch is installed, calibrate, track and report."""
    print_scores(gazeshift.demo(out, minutes=minutes, seconds=seconds))
    print(f"These are simulated eyes. Open {out / 'report.html'} and {out / 'overlay.mp4'}.")


def simulate(
    out: Annotated[Path, Option(help="A new folder.")],
    layout: Annotated[
        str, Option(metavar="recording|vrgaze|openeds|nvgaze", help="Videos, or images in a dataset's layout.")
    ] = "recording",
    kind: Annotated[
        str,
        Option(
            help="Wearer or camera: plain, narrow, make-up, spectacles, bright-pupil, dark, close, visible-light, pale."
        ),
    ] = "plain",
    people: Annotated[int | None, Option(help="By default 1, or 2 for a dataset's layout.")] = None,
    seed: Annotated[int, Option(help="Chooses the headset and its wearers.")] = 0,
    seconds: Annotated[float, Option(help="The length of each person's video.")] = 40,
    slip_mm: Annotated[float, Option(help="How far the headset slips after calibration.")] = 0.5,
    wearings: Annotated[int, Option(help="In a dataset: how often each person puts the headset on.")] = 1,
    fps: Annotated[float, Option(help="In a dataset: the frame rate. A low one gives more targets for the time.")] = 30,
    changes: Annotated[
        bool, Option("--changes", help="In a dataset: light and fit differ between wearings, and drift within each.")
    ] = False,
) -> None:
    """Render infrared eyes with known gaze."""
    print(
        gazeshift.simulate(
            out,
            layout=layout,
            kind=kind,
            people=people,
            seed=seed,
            seconds=seconds,
            slip_mm=slip_mm,
            wearings=wearings,
            fps=fps,
            changes=changes,
        )
    )
