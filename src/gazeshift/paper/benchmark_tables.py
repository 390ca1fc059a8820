"""A benchmark's results, laid out and explained for the terminal and for the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gazeshift.paper.protocols import CALIBRATORS, LEAVE_ONE_OUT

Result = dict[str, Any]  # One method, protocol, calibrator and K. docs/paper.md lists its keys.

_PROTOCOLS = {
    "per-person": "Each person is calibrated on K of their own fixations, and tested on the rest.",
    "per-wearing": "Each wearing of the headset is calibrated on K of its own fixations, and tested on the rest.",
    "person-agnostic": "One calibration on K fixations from all people serves everyone, and is tested on the rest.",
    LEAVE_ONE_OUT: "Each person is tested after a calibration on K labelled crops of the other people.",
}


@dataclass(frozen=True)
class ProtocolTable:
    protocol: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def tables(results: Sequence[Result]) -> list[ProtocolTable]:
    protocols = dict.fromkeys(result["protocol"] for result in results)
    return [_table(name, [result for result in results if result["protocol"] == name]) for name in protocols]


def _table(protocol: str, results: Sequence[Result]) -> ProtocolTable:
    people_at = {result["k"]: len(result["people_deg"]) for result in sorted(results, key=lambda result: result["k"])}
    # The paper's per-person figure is the mean over K.
    has_mean = len(people_at) > 1 and protocol not in ("person-agnostic", LEAVE_ONE_OUT)
    header = ["Method", "Size", "Calibrator", *(f"K = {k}" for k in people_at)]
    if has_mean:
        header.append("Mean over K")
    rows = []
    for method, calibrator in dict.fromkeys((result["method"], result["calibrator"]) for result in results):
        own = [result for result in results if (result["method"], result["calibrator"]) == (method, calibrator)]
        own.sort(key=lambda result: result["k"])
        name = f"{method} *" if own[0]["seen_people"] else method
        row = [name, str(own[0]["embedding_size"]), calibrator, *map(_cell, own)]
        if has_mean:
            row.append(f"{np.mean([result['mean_deg'] for result in own]):.2f}")
        rows.append(row)
    return ProtocolTable(protocol, f"{_PROTOCOLS[protocol]} People tested: {_people_tested(people_at)}.", header, rows)


def _people_tested(people_at: dict[int, int]) -> str:
    if len(set(people_at.values())) == 1:
        return str(max(people_at.values()))
    return ", ".join(f"{people} at K = {k}" for k, people in people_at.items())


def _cell(result: Result) -> str:
    over_seeds = f" ({result['seed_std_deg']:.2f})" if "seed_std_deg" in result else ""
    over_people = f" ± {result['std_deg']:.2f}" if len(result["people_deg"]) > 1 else ""
    return f"{result['mean_deg']:.2f}{over_people}{over_seeds}"


def legend(results: Sequence[Result]) -> str:
    text = "Each cell is the mean angle between estimated and true gaze, in degrees, so lower is better."
    if any(len(result["people_deg"]) > 1 for result in results):
        text += " After ± stands its standard deviation over people."
    if any("seed_std_deg" in result for result in results):
        text += " In brackets stands its standard deviation over training seeds."
    text += " Size counts the numbers in one eye's embedding."
    if results[0]["head_pose"]:
        text += " The head's yaw and pitch join them, except in the constant guess."
    return text


def calibrators(results: Sequence[Result]) -> dict[str, str]:
    return {result["calibrator"]: CALIBRATORS[result["calibrator"]] for result in results}


def origins(results: Sequence[Result]) -> dict[str, str]:
    """Say where each method comes from, and which test people it has seen."""
    notes = {}
    for result in results:
        seen = ", ".join(result["seen_people"])
        notes[result["method"]] = result["origin"] + (f" * It was trained on the test people {seen}." if seen else "")
    return notes


def as_text(results: Sequence[Result]) -> str:
    lines = [legend(results)]
    for table in tables(results):
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", f"{table.protocol}: {table.caption}"]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for terms in (origins(results), calibrators(results)):
        lines += ["", *(f"{name}: {meaning}" for name, meaning in terms.items())]
    return "\n".join(lines)
