"""Hand out the graph that tracking runs."""

import io
import logging
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.core.atomic import check_output, write_whole
from gazeshift.core.claims import together
from gazeshift.core.suffixes import check_suffix
from gazeshift.errors import ModelError, OutputError, SettingsError
from gazeshift.tracking.model import Model
from gazeshift.tracking.named_outputs import with_named_outputs
from gazeshift.tracking.profile import SIGNATURE, Profile
from gazeshift.tracking.shared_graph import INPUT, split_profile

log = logging.getLogger(__name__)

_PERSONAL = "%s holds a pattern of the wearer's skin, which it needs to follow slip. Treat it as personal."


def export(
    profile: str | PathLike[str],
    out: str | PathLike[str],
    *,
    float32: bool = False,
    calibration: str | PathLike[str] | None = None,
    model: str | PathLike[str] | None = None,
) -> str:
    """Write a profile's graph as an ONNX file, for another program to run.

    Like the profile, the file holds the pattern of the skin around the wearer's eyes, by which it follows slip.

    Args:
        profile: The profile's file.
        out: The .onnx file to write.
        float32: Use no 8-bit operators, which some runtimes lack. It is slower.
        calibration: Write the wearer's numbers, that pattern included, to this .npy file. The graph then takes them as
            its input `calibration`, computes in float32, and is the same for every wearer of one model and set of eyes.
        model: With `calibration`, the model that the profile was calibrated with. By default, the built-in one.

    Returns:
        The preprocessing that the graph's inputs need, in words.

    Raises:
        ModelError: The profile is missing, damaged, or for a face. With `calibration`: it has no eyeball, or another
            model.
        SettingsError: `model` is given without `calibration`.
        OutputError: `out` cannot be written, or would replace something else or something that was changed.
    """
    loaded, out = Profile.load(profile), Path(out)
    if loaded.settings.face:
        raise ModelError(f"{profile} is for a face, which takes several networks. Use gazeshift.Tracker to run it.")
    if out.suffix.lower() != ".onnx":
        raise OutputError(f"{out}: the name of an export must end in .onnx.")
    check_output(out, "export", SIGNATURE, [profile])
    if model is not None and calibration is None:
        raise SettingsError("A profile holds its own model. --model goes only with --calibration.")
    loaded, inputs = with_named_outputs(loaded), loaded.metadata["preprocessing"]
    if calibration is not None:
        count = _write_shared(loaded, Model(model), out, Path(calibration))
        log.warning(_PERSONAL, calibration)
        return f'{inputs}\nInput "{INPUT}", float32 of shape ({count},): the array in {calibration}.'
    if float32:
        from gazeshift.calibration.quantise import without_integers  # A plain export starts faster without it.

        loaded = Profile(without_integers(loaded.graph), loaded.name)
    write_whole(out, loaded.exported())
    log.warning(_PERSONAL, out)
    return inputs


def _write_shared(profile: Profile, model: Model, out: Path, calibration: Path) -> int:
    check_suffix(calibration, "calibration", ".npy")
    graph, numbers = split_profile(profile, model)
    np.save(saved := io.BytesIO(), numbers)
    header = saved.getvalue()[: -numbers.nbytes]
    check_output(calibration, "calibration", header)
    with together():
        write_whole(out, graph)
        write_whole(calibration, saved.getvalue())
    return len(numbers)
