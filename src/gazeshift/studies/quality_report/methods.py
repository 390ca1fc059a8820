"""A paragraph for a paper's methods. It states only what the tables show."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from gazeshift import __version__
from gazeshift.errors import TableError
from gazeshift.studies.quality_report.measures import CAUSES, GAZE, Assessment
from gazeshift.studies.result_files import Row
from gazeshift.studies.summary import SUMMARY
from gazeshift.tables.names import names_in
from gazeshift.tables.table import read_table

CAUSE_WORDS = {
    "no_frame": "missing frames",
    "frozen": "a frozen picture",
    "no_eye": "no eye in view",
    "misfit": "a face that did not match the calibration",
    "blink": "shut eyes",
    "uncalibrated": "no calibration",
    "lid": "moving lids",
    "pupil": "a hidden pupil",
    "disagree": "eyes that disagreed",
    "unknown": "causes that were not recorded",
}
_SCORES = {
    "calibration_error_deg": "The calibration's cross-validated error",
    "calibration_agreement_deg": "The calibration's cross-validated difference from Neon's own estimate",
    "calibration_expected_deg": "The calibration had too few targets to measure its error; the expected error",
    "validation_error_deg": "The mean error on separate validation targets",
}
_EVENT_SETTINGS = ("saccade_deg_s", "min_fixation_s")
_TEXT = ("status", "output", "version")


@dataclass(frozen=True)
class Quality:
    """What `quality` found.

    Attributes:
        rows: One for each recording, trial and eye, as in the table, with None for an empty cell.
        methods: A paragraph for a paper.
    """

    rows: list[Row]
    methods: str


def summary_facts(gaze: Path) -> Row:
    """Return what the summary beside a gaze table says of how it was tracked, if there is one."""
    numbers = (*_SCORES, *_EVENT_SETTINGS)
    with suppress(TableError):  # A file of that name may also be the user's own.
        table = read_table(gaze.with_name(f"{SUMMARY}.csv"), ("status", "output"), numbers, _TEXT)
        for row, output in enumerate(names_in(table, "output", may_be_empty=True)):
            if output == gaze.name:
                cells = {name: column[row].item() for name, column in table.columns.items()}
                return {name: cell for name, cell in cells.items() if str(cell) not in ("", "nan")}
    return {}


def methods_paragraph(assessments: Sequence[Assessment], facts: Sequence[Row]) -> str:
    count, gazes = len(assessments), [one.whole[GAZE] for one in assessments]
    total_s = sum(gaze["duration_s"] for gaze in gazes)
    versions = " and ".join(sorted({one.get("version", "[version]") for one in facts}))
    eyes = " or ".join(sorted({"both eyes" if len(one.courses) == 2 else "one eye" for one in assessments}))
    rates = _span((one.rate_hz for one in assessments), "{:g}")
    recordings = "one recording" if count == 1 else f"{count} recordings"
    sentences = [
        f"Gaze was estimated with gazeshift {versions} from video of {eyes}, and sampled at {rates} Hz "
        f"({recordings}, {total_s / 60:.1f} min)."
    ]
    for name, subject in _SCORES.items():
        if scores_deg := [one[name] for one in facts if name in one]:
            sentences.append(f"{subject} was {_typical(scores_deg, '{:.2f}°', count)}.")

    lost = {cause: sum(gaze[f"{cause}_share"] * gaze["duration_s"] for gaze in gazes) / total_s for cause in CAUSES}
    causes = [f"{CAUSE_WORDS[c]} {lost[c]:.1%}" for c in sorted(lost, key=lost.__getitem__)[::-1] if lost[c] >= 5e-4]
    spread = f" ({_span((gaze['lost_share'] for gaze in gazes), '{:.1%}')} of a recording)" if count > 1 else ""
    by_cause = f": {', '.join(causes)}" if causes else ""
    sentences.append(f"Gaze was lost for {sum(lost.values()):.1%} of the time{spread}{by_cause}.")
    if precisions_deg := [gaze["precision_rms_deg"] for gaze in gazes if gaze["precision_rms_deg"] is not None]:
        sentences.append(
            "Precision, as the median over 200 ms windows of the RMS distance between successive samples, "
            f"was {_typical(precisions_deg, '{:.2f}°', count)}."
        )
    if with_events := [one for one in facts if set(_EVENT_SETTINGS) <= one.keys()]:
        speeds = _span((one["saccade_deg_s"] for one in with_events), "{:g}")
        durations = _span((1000 * one["min_fixation_s"] for one in with_events), "{:g}")
        sentences.append(
            f"Fixations were detected with pymovements' I-VT, as gaze slower than {speeds}°/s for at least "
            f"{durations} ms."
        )
    sentences.append(f"Data quality was computed with gazeshift {__version__}.")
    return " ".join(sentences)


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys((form.format(ordered[0]), form.format(ordered[-1]))))


def _typical(values: Sequence[float], form: str, recordings: int) -> str:
    if recordings == 1:
        return form.format(values[0])
    return f"{form.format(median(values))} (median; range {_span(values, form)}; n = {len(values)})"
