"""A calibration or a check whose targets the caller draws, in a window of its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import replace

import numpy as np

from gazeshift.core.screen import Screen
from gazeshift.errors import SettingsError
from gazeshift.realtime.background import Background
from gazeshift.realtime.session import LiveSession
from gazeshift.realtime.target_sequence import MAX_REACH_DEG, Place, TargetSequence, calibration_sequence

Show = Callable[[float, float], object]

_GRIDS = (3, 5, 9, 17)
_MARGIN = 0.05  # Of the screen's width and height.
_REDRAW_S = 0.005


def reach_deg(screen: Screen | None) -> Place:
    """Return the largest yaw and pitch at which targets stay on the screen, in its corners too."""
    if screen is None:
        return MAX_REACH_DEG
    ((yaw_deg, pitch_deg),) = screen.to_angles(np.multiply([[1 - _MARGIN, _MARGIN]], screen.size_px))
    return yaw_deg, pitch_deg


def chosen_sequence(
    targets: int | Sequence[Place], screen: Screen | None, most_deg: Place = MAX_REACH_DEG
) -> TargetSequence:
    """`targets` is a grid's size, or places in the screen's pixels or, without a screen, in degrees."""
    if isinstance(targets, int) and targets in _GRIDS:
        return calibration_sequence(str(targets), reach_deg(screen), most_deg)
    places = np.array(targets, float)
    if places.shape[1:] != (2,) or len(places) < min(_GRIDS):
        raise SettingsError(
            f"targets must be 3, 5, 9, 17, or a list of three or more pairs of numbers, got {targets!r}."
        )
    if screen is None:
        if not (np.abs(places) < 90).all():
            raise SettingsError("targets must lie within 90° of straight ahead. For pixels, give a screen.")
    elif ((places >= 0) & (places <= screen.size_px)).all():
        places = screen.to_angles(places)
    else:
        raise SettingsError("targets must lie on the screen, in pixels from its top left corner.")
    return TargetSequence([(yaw_deg, pitch_deg) for yaw_deg, pitch_deg in places.tolist()])


def show_targets(
    session: LiveSession,
    background: Background,
    sequence: TargetSequence,
    screen: Screen | None,
    show: Show,
    *,
    is_check: bool,
) -> None:
    """`show` is called again and again, on this thread, so that its window keeps answering."""
    if screen is not None:
        sequence = replace(sequence, screen=screen, distance_m=screen.known_distance_cm() / 100)
    calibration = background.call(lambda: session.begin_calibration(sequence, is_check=is_check))
    try:
        for target_deg in sequence.targets_deg:
            place = target_deg if screen is None else screen.point_px(*target_deg)
            assert place is not None  # Or the target were behind the viewer.
            show(*place)
            dwell = background.submit(calibration.dwell(target_deg))
            while wait([dwell], _REDRAW_S).not_done:
                show(*place)
            dwell.result()
        background.submit(calibration.finish()).result()
    finally:
        background.call(session.end_calibration)
