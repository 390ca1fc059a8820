"""The `evaluate` command."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gazeshift


def evaluate(
    gaze: Annotated[Path, Argument(metavar="GAZE.csv", help="A table from `track`.")],
    targets: Annotated[Path, Option(help="Targets that calibration has not seen.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[Path | None, Option(help="Also write an HTML report.")] = None,
    recording: Annotated[Path | None, Option(help="Show the eye in the report's worst frames.")] = None,
) -> None:
    """Score gaze against targets."""
    scores = gazeshift.evaluate(gaze, targets, report=report, recording=recording)
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores(scores)


def print_scores(scores: Mapping[str, float | None]) -> None:
    for name, value in scores.items():
        print(f"{name:<20}{'n/a' if value is None else round(value, 3)}")
