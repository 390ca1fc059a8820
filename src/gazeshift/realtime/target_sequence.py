"""Where targets appear, and in which order."""

from dataclasses import dataclass, field

import numpy as np

from gazeshift.core.screen import Screen

MAX_REACH_DEG = (20.0, 15.0)  # Further out, people turn their heads.
WHOLE_SCREEN_DEG = (90.0, 90.0)  # Before a webcam they may.

# How far the page asks the wearer to look. Nothing measures it, hence "approximate".
_CUES_DEG = {"ahead": (0, 0), "left": (-20, 0), "right": (20, 0), "up": (0, 15), "down": (0, -15)}
# At these shares of the reach, the head is asked to move, so that the fit can tell its turn from the eyes'.
_HEAD_MOVES = {
    (-0.5, 0.5): "Turn your head a little to the left",
    (0.5, 0.5): "Turn your head a little to the right",
    (0.5, -0.5): "Face the screen, and lift your chin a little",
    (-0.5, -0.5): "Lower your chin a little",
}
_RING = np.array([(-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0)])
_CHECK_TARGETS = 8
_PATH_S, _ROAM_S = 24.0, 6.0
_PATH_STEP_S = 0.1

Place = tuple[float, float]


@dataclass(frozen=True)
class TargetSequence:
    targets_deg: list[Place]
    cues: list[str] = field(default_factory=list)  # One for each target, if they are heard and not seen.
    path_deg: list[Place] = field(default_factory=list)  # Followed after the last target.
    path_step_s: float = _PATH_STEP_S
    is_path_a_target: bool = True  # Else it only makes the eyes roam, and need not be followed well.
    distance_m: float | None = None  # How far away they appear, if that is known.
    screen: Screen | None = None  # If they fill one.
    prompts: list[str] = field(default_factory=list)  # One for each target: what to do before it, or nothing.
    is_in_pixels: bool = False  # They are recorded by their place on the screen.


def cue_sequence() -> TargetSequence:
    return TargetSequence([*_CUES_DEG.values()], cues=[*_CUES_DEG])


def calibration_sequence(pattern: str, reach_deg: Place, most_deg: Place = MAX_REACH_DEG) -> TargetSequence:
    reach_deg = _within(reach_deg, most_deg)
    if pattern == "moving":
        # A Lissajous figure passes each region in several directions, which is what reveals the eye's lag.
        turns = np.linspace(0, 2 * np.pi, round(_PATH_S / _PATH_STEP_S) + 1)
        return TargetSequence([(0, 0)], path_deg=_scaled(np.c_[np.sin(3 * turns), np.sin(4 * turns)], reach_deg))
    if pattern == "1":  # The eyeball is then fitted to the pictures themselves, for which it must turn.
        turns = np.linspace(0, 2 * np.pi, round(_ROAM_S / _PATH_STEP_S) + 1)
        path_deg = _scaled(np.c_[np.sin(turns), np.sin(2 * turns)], reach_deg)
        return TargetSequence([(0, 0)], path_deg=path_deg, is_path_a_target=False)
    # A few targets keep clear of the lower corners, where a lid may hide the pupil.
    places = {"3": _RING[[0, 2]], "5": _RING[1::2], "9": _RING, "17": np.r_[_RING, _RING / 2]}[pattern]
    return TargetSequence([(0, 0), *_scaled(places, reach_deg)])


def webcam_sequence(reach_deg: Place) -> TargetSequence:
    """Nine targets with the head at rest, and four with it moved."""
    grid = [(0.0, 0.0), *_scaled(_RING, reach_deg)]
    moved = _scaled(np.array([*_HEAD_MOVES]), reach_deg)
    return TargetSequence(grid + moved, prompts=[""] * len(grid) + [*_HEAD_MOVES.values()])


def check_sequence(reach_deg: Place, rng: np.random.Generator, most_deg: Place = MAX_REACH_DEG) -> TargetSequence:
    """Targets all around, between those of any calibration grid, and other ones each time."""
    turns = (np.arange(_CHECK_TARGETS) + rng.uniform(0.3, 0.7, _CHECK_TARGETS)) * 2 * np.pi / _CHECK_TARGETS
    radii = np.resize([0.35, 0.85], _CHECK_TARGETS) + rng.uniform(-0.05, 0.05, _CHECK_TARGETS)
    places = rng.permutation(np.c_[np.cos(turns), np.sin(turns)] * radii[:, None])
    return TargetSequence(_scaled(places, _within(reach_deg, most_deg)))


def _within(reach_deg: Place, most_deg: Place) -> Place:
    return min(reach_deg[0], most_deg[0]), min(reach_deg[1], most_deg[1])


def _scaled(places: np.ndarray, reach_deg: Place) -> list[Place]:
    return [(yaw, pitch) for yaw, pitch in (places * reach_deg).round(2).tolist()]
