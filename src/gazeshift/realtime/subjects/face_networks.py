"""The networks of a face are downloaded and opened on a thread of their own, while the page says how far that is."""

import logging
from threading import Thread

from gazeshift.core.progress import reporting_to
from gazeshift.errors import GazeShiftError
from gazeshift.faces.networks import FaceNetworks

log = logging.getLogger(__name__)


class NetworkLoader:
    def __init__(self) -> None:
        self.networks: FaceNetworks | None = None  # Only the tracking thread may run them.
        self.download: tuple[str, float] | None = None  # The file's name, and the share of it that has come.
        self.failure: str | None = None
        self._thread: Thread | None = None

    def start(self) -> None:
        """After a failure, it tries again."""
        if self._thread is None or self.failure is not None:
            self.failure = None
            self._thread = Thread(target=self._load, name="face networks", daemon=True)
            self._thread.start()

    def _load(self) -> None:
        def note(name: str, share: float) -> None:
            self.download = name, share

        try:
            with reporting_to(note):
                self.networks = FaceNetworks()
        except (GazeShiftError, OSError) as error:
            self.download, self.failure = None, str(error)
            log.warning("%s", error)
