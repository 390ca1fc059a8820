"""Which folders a training run may write into."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from gazeshift.core.atomic import check_folder, is_vacant, sole_writer
from gazeshift.core.model_folder import CHECKPOINT_FILE, SETTINGS_FILE
from gazeshift.errors import OutputError

log = logging.getLogger(__name__)


class RunSettings(Protocol):
    @property
    def fingerprint(self) -> str: ...

    @property
    def training(self) -> dict[str, Any] | None: ...


@contextmanager
def sole_trainer(out: Path) -> Iterator[None]:
    """Keep other runs out of a model's folder. A new folder that stays empty is removed again."""
    if os.environ.get("RANK", "0") != "0":  # Under `torchrun`, the main process holds the lock for all.
        yield
        return
    is_new = not out.exists()
    try:
        with sole_writer(out):
            yield
    finally:
        if is_new:
            with suppress(OSError):
                out.rmdir()


def is_trained(out: Path, fingerprint: str, load: Callable[[Path], RunSettings], earlier: str | None = None) -> bool:
    """Refuse a folder that holds anything but this run, and say whether the run is done.

    A run with the `earlier` release's fingerprint counts if it has finished, but cannot be resumed.
    """
    if (out / SETTINGS_FILE).is_file():
        found = load(out)
        if found.fingerprint == fingerprint or (found.fingerprint == earlier and found.training is not None):
            if found.training is not None:
                log.info("%s is already trained with these inputs and settings.", out)
                if (out / CHECKPOINT_FILE).exists():  # A kill came just as the run ended.
                    (out / CHECKPOINT_FILE).unlink(missing_ok=True)
            return found.training is not None
        if found.training is not None or (out / CHECKPOINT_FILE).exists():
            raise OutputError(
                f"{out} holds the model of a run with other inputs or settings, or of another version. "
                "Choose another --out, or delete it."
            )
    elif not is_vacant(out):
        raise OutputError(f"{out} exists and is not a model. Choose another --out.")
    check_folder(out if out.exists() else out.parent)
    return False
