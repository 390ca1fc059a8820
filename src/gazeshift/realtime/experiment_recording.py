"""An experiment's videos, gaze table, marks and profile, in one folder. Each is readable however the program ends.

The live loop skips frames to keep up, and cannot wait for the other camera's nearest frame. So the table is tracked
from the stored frames, a moment later, on a thread of its own.
"""

import logging
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread

from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, GazeShiftError, ModelError, OutputError
from gazeshift.outputs.recorder import StoredFrame, appending
from gazeshift.realtime.growing_recording import GrowingRecording
from gazeshift.realtime.recording import recording
from gazeshift.realtime.session import LiveSession
from gazeshift.tables.gaze_table import csv_sink, format_rows, gaze_columns, in_blocks
from gazeshift.tables.text_table import write_cells
from gazeshift.tracking.sampling import on_screen
from gazeshift.tracking.tracker import Tracker

log = logging.getLogger(__name__)

GAZE_FILE, MARKS_FILE, PROFILE_FILE = "gaze.csv", "marks.csv", "wearer.profile"
_BLOCK_ROWS = 8
_MAX_WAITING_BYTES = 128 * 1024**2  # Of JPEGs: over a minute of two eye cameras.
_FIRST_FRAME_S = 10.0


class ExperimentRecording:
    """Create and close it on the thread of the event loop. While it is open, no profile or camera can change."""

    def __init__(self, session: LiveSession, folder: Path, screen: Screen | None) -> None:
        engine, profile = session.loop.engine, session.profiles.profile
        if engine is not None and engine.mismatch:
            raise ModelError(engine.mismatch)
        if engine is None or profile is None or not engine.gives_gaze:
            raise CalibrationError(f"{session.profiles.path} is not calibrated yet. Calibrate before you record.")
        self.folder = folder
        profile, rig = profile.with_screen(screen), session.loop.rig
        self._profile, self._subject = profile, rig.subject
        periods_s = {source: camera.period_s for side, camera in rig.cameras.items() for source in rig.sources(side)}
        self._videos = GrowingRecording(engine.sizes_wh, periods_s, profile.settings.framing)
        self._stored: SimpleQueue[StoredFrame | None] = SimpleQueue()
        self._has_frame = Event()
        self._table_failure: str | None = None
        self._is_behind = False
        table = Thread(target=self._write_table, name="gaze table", daemon=True)
        with ExitStack() as stack:
            stack.enter_context(session.busy("the recording"))
            stack.callback(self._catch_up)
            table.start()
            stack.callback(table.join)
            stack.callback(self._stored.put, None)
            self._recorder = stack.enter_context(recording(session.loop, folder, self._on_stored, periods_s))
            self._add_to_marks(("time_s", "label"))
            profile.save(folder / PROFILE_FILE)
            self._has_frame.wait(_FIRST_FRAME_S)
            self.require_sound()
            if self._recorder.origin_s is None:
                raise OutputError(f"Nothing was recorded to {folder}, because the cameras gave no frame.")
            self.origin_s: float = self._recorder.origin_s
            self.close = stack.pop_all().close

    def mark(self, time_s: float, label: str) -> None:
        """The row is in the file on return, so that it outlives a kill."""
        self._add_to_marks((time_s, label))
        self.require_sound()

    def require_sound(self) -> None:
        if failure := self._recorder.failure or self._table_failure:
            raise OutputError(failure)

    def _add_to_marks(self, row: tuple[object, str]) -> None:
        path = self.folder / MARKS_FILE
        try:
            with appending(path) as file:
                write_cells(file, [row])
        except OSError as error:
            raise OutputError(f"Cannot add to {path} ({error.strerror}). What was written is kept.") from error

    def _on_stored(self, frame: StoredFrame) -> None:
        self._has_frame.set()
        if self._is_behind or self._table_failure:
            return
        self._is_behind = self._stored.qsize() * len(frame.jpeg) > _MAX_WAITING_BYTES
        if self._is_behind:
            log.warning("This computer cannot keep up with %s. It is made when the recording stops.", GAZE_FILE)
        else:
            self._stored.put(frame)

    def _write_table(self) -> None:
        path, profile, videos = self.folder / GAZE_FILE, self._profile, self._videos
        eyes, screen = tuple(profile.settings.eyes), profile.screen
        try:
            frame_sets = videos.frame_sets(iter(self._stored.get, None))
            samples = self._subject.follow(profile, frame_sets, videos.sizes_wh, videos.period_s)
            while not self._is_behind and (block := [on_screen(one, screen) for one in islice(samples, _BLOCK_ROWS)]):
                columns = gaze_columns(block, eyes, has_screen=screen is not None)
                with appending(path) as file:
                    if not file.tell():
                        write_cells(file, [columns])
                    file.write(format_rows(columns))
        except Exception as error:  # The caller's thread raises it, and the videos go on.
            self._note_failure(error)

    def _catch_up(self) -> None:
        """Track the finished videos, if the table fell so far behind that it was given up."""
        if not self._is_behind:
            return
        tracker = Tracker(self._profile)
        try:
            with (
                csv_sink(self.folder / GAZE_FILE) as sink,
                in_blocks([sink], tracker.eyes, has_screen=tracker.screen is not None) as write,
            ):
                for sample in tracker.track(self.folder):
                    write(sample)
        except (GazeShiftError, OSError) as error:
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        path = self.folder / GAZE_FILE
        self._table_failure = f"{path} ends early ({error}). `gazeshift track` makes it again from the videos."
        log.error("%s", self._table_failure)
