"""The session's latest log messages, for the page."""

import logging
from collections import deque
from typing import Any

# Other rooms word their messages for the command line.
_SOURCES = ("gazeshift.realtime", "gazeshift.outputs", "gazeshift.calibration.wearer")


class Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._recent: deque[dict[str, Any]] = deque(maxlen=6)

    def emit(self, record: logging.LogRecord) -> None:
        is_problem = record.levelno >= logging.WARNING
        self._recent.append({"unix_s": record.created, "text": record.getMessage(), "is_problem": is_problem})

    def recent(self) -> list[dict[str, Any]]:
        return list(self._recent)

    def __enter__(self) -> "Notices":
        for name in _SOURCES:
            logging.getLogger(name).addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        for name in _SOURCES:
            logging.getLogger(name).removeHandler(self)
