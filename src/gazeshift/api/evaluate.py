"""Score a gaze table against targets."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gazeshift.errors import RecordingError, SettingsError
from gazeshift.sources.gaze import read_gaze
from gazeshift.sources.table import TableSource, table_name
from gazeshift.sources.targets import read_targets
from gazeshift.storage.atomic import check_output, write_whole
from gazeshift.study.metrics import score

if TYPE_CHECKING:
    from gazeshift.sources.opening import Source


def evaluate(
    gaze: TableSource,
    targets: TableSource,
    *,
    report: str | PathLike[str] | None = None,
    recording: "Source | None" = None,
) -> dict[str, float | None]:
    """Return the scores, and write an HTML `report` if asked. With `recording`, it shows the worst frames."""
    if recording is not None and report is None:
        raise SettingsError("--recording only adds pictures to a --report.")
    tracked = read_gaze(gaze)
    labelled = read_targets(targets, tracked.times_s)
    scores = score(tracked, labelled)
    if report is not None:
        # Scores alone come faster without the plotting and video libraries.
        from gazeshift.sources.opening import open_recording
        from gazeshift.study.report import SIGNATURE, evaluation_report

        check_output(Path(report), "report", SIGNATURE, [gaze, targets, recording])
        opened = None if recording is None else open_recording(recording)
        if opened is not None and len(opened) != len(tracked.valid):
            raise RecordingError(
                f"{opened.name} has {len(opened)} frames, but the gaze table has {len(tracked.valid)}."
            )
        page = evaluation_report(Path(table_name(gaze)).name, tracked, labelled, scores, opened)
        write_whole(Path(report), page.encode(errors="replace"))
    return scores
