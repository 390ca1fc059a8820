"""The table with a row of status and quality for each recording in an output folder."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gazeshift.core.atomic import check_output
from gazeshift.core.claims import name_beside
from gazeshift.errors import OutputError
from gazeshift.studies.ledger import Ledger, Record
from gazeshift.tables.text_table import header_signature, write_rows

log = logging.getLogger(__name__)

SUMMARY = "summary"
SUMMARY_COLUMNS = (
    "name",
    "status",
    "recording",
    "output",
    "frames",
    "duration_s",
    "rate_hz",
    "gaps_s",
    "valid_share",
    "shut_share",
    "precision_rms_deg",
    "calibrated_on",
    "calibration_error_deg",
    "calibration_agreement_deg",
    "validation_error_deg",
    "message",
    "version",
    "saccade_deg_s",
    "min_fixation_s",
    "calibration_expected_deg",
)


class Summary:
    """This run's recordings have the status that it gives them. All others are in the ledger, as `earlier`."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.path, self._ledger = folder / f"{SUMMARY}.csv", ledger
        self._rows: dict[str, dict[str, Any]] = {}
        self._is_behind = False

    def set_finished(self, name: str, status: str) -> None:
        self._rows[name] = _row(self._ledger.records[name], status)

    def set_unfinished(self, name: str, recording: str, status: str, notices: Sequence[str] = ()) -> None:
        self._rows[name] = {"status": status, "recording": recording, "message": _one_line(notices)}

    def write(self) -> None:
        with self._ledger.turn():
            self._ledger.vouch_for_summary(self.path)
            check_output(self.path, "summary", header_signature(SUMMARY_COLUMNS), looks_unchanged=_has_only_our_columns)
            self._write_to(self.path)
            self._ledger.note_summary(self.path)

    def update(self) -> None:
        """Write it during the work, which goes on even if someone has opened or edited it."""
        if self._is_behind:
            return
        try:
            self.write()
        except OutputError:
            self._is_behind = True
            log.warning("%s was opened or changed. Tracking goes on, and the summary follows at the end.", self.path)

    def finish(self) -> None:
        if not self._is_behind:
            return
        try:
            self.write()
        except OutputError as error:
            beside = name_beside(self.path)
            self._write_to(beside)
            raise OutputError(f"{error} The recordings were tracked, and their summary is {beside}.") from error

    def _write_to(self, path: Path) -> None:
        ledger = self._ledger
        rows = dict(self._rows)
        for name, record in ledger.records.items():
            if name not in rows and record.outputs and ledger.outputs(name)[0].exists():
                rows[name] = _row(record, "earlier")
        cells = ({"name": name, **row} for name, row in sorted(rows.items()))
        write_rows(path, SUMMARY_COLUMNS, (map(row.get, SUMMARY_COLUMNS) for row in cells))


def _row(record: Record, status: str) -> dict[str, Any]:
    facts = {"status": status, "recording": record.recording.short_path, "output": next(iter(record.outputs))}
    return facts | record.quality | {"message": _one_line(record.notices)}


def _one_line(notices: Sequence[str]) -> str:
    return " ".join(line.strip() for notice in notices for line in notice.splitlines())


def _has_only_our_columns(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return set(file.readline().strip().split(",")) <= set(SUMMARY_COLUMNS)
