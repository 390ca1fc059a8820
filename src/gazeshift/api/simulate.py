"""Write simulated recordings with known gaze."""

from os import PathLike
from pathlib import Path

from gazeshift.datasets.simulated_recording import FPS
from gazeshift.datasets.simulation import PLAIN, Simulation, least_people


def simulate(
    out: str | PathLike[str],
    *,
    layout: str = "recording",
    kind: str = PLAIN,
    people: int | None = None,
    seed: int = 0,
    seconds: float = 40,
    slip_mm: float = 0.5,
    wearings: int = 1,
    fps: float = FPS,
    changes: bool = False,
) -> Path:
    """Render wearers of one headset, with their true gaze. A folder that already holds this simulation is kept.

    Args:
        out: A new or empty folder.
        layout: "recording" for two videos with target tables and the truth, or a public dataset's: "vrgaze",
            "openeds" or "nvgaze".
        kind: Of wearer or camera: "plain", "narrow", "make-up", "spectacles", "bright-pupil", "dark", "close",
            "visible-light" or "pale".
        people: How many wearers. By default one for a recording, and two for a dataset.
        seed: Chooses the headset, the people and where they look.
        seconds: The length of each wearing, from 10 to 3600. The first nine show the calibration grid.
        slip_mm: How far the headset slips after the grid, from 0 to 5.
        wearings: For a dataset, how often each person puts the headset on.
        fps: For a dataset, the frame rate. A recording has 30.
        changes: For a dataset, let the light and the headset's fit differ between wearings, and drift within each.

    Returns:
        The folder.

    Raises:
        SettingsError: An option is out of range, or does not suit the layout.
        OutputError: `out` holds something else, or cannot be written.
    """
    people = least_people(layout) if people is None else people
    Simulation(layout, people, seed, seconds, slip_mm, wearings, fps, changes, kind).write(Path(out))
    return Path(out)
