"""Steps that several commands begin with."""

from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, open_recording
from gazeshift.sources.recording import Recording
from gazeshift.storage.model import Model


def open_for_model(
    source: Source, model: Model, framing: Framing | None, fps: float | None
) -> tuple[Recording, Framing]:
    """Open a recording with the given framing, or else with the one that travels with the model."""
    framing = framing or model.settings.framing
    recording = open_recording(source, framing, fps)
    model.check_crop(framing, recording.sizes_wh.values())
    return recording, framing
