"""Decide which reading of a target table to trust: the table as written, the table at another time, or none."""

from dataclasses import dataclass, replace

import numpy as np

from gazeshift.calibration.checks import check_eye
from gazeshift.calibration.eye import EyeCalibration, calibrate_eye
from gazeshift.calibration.fitting import MOST_LAG_S, most_bad_targets
from gazeshift.calibration.measuring import Footage, Measurements
from gazeshift.calibration.result import describe_offset
from gazeshift.calibration.rivals import best_row_shift, likely_offsets_s, misfit, plan_trace, shifted
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between
from gazeshift.tables.targets import Targets

_FLAWLESS_MEAN_DEG, _FLAWLESS_WORST_DEG = 0.6, 1.5
_SAME_DEG = 1.0
_MIN_KEPT_TARGETS = 7
_TARGETS_PER_MISS = 25  # With fewer, a turned ring or spiral that needs one missed target passes for an offset.
_HARMLESS_DEG, _HARMLESS_ERRORS = 2.0, 2.5  # A fit that is no further off, in degrees or in its errors, is honest.
# Leads in `misfit`. One target that fits where it did not is worth about two.
_TIE, _SLIGHT_LEAD, _CLEAR_LEAD = -1.0, 0.4, 1.6


@dataclass(frozen=True)
class Reading:
    """The fit of each eye to one reading of the table."""

    offset_s: float
    eyes: dict[str, EyeCalibration]  # An eye that was seen at too few targets has none.
    refusal: CalibrationError | None
    errors_deg: np.ndarray  # (eyes, targets shown): held-out errors, and NaN where the eye was not seen.
    shown: Targets

    @property
    def bad_target_count(self) -> int:
        return max((len(eye.table_fit.bad_targets) for eye in self.eyes.values()), default=0)

    def lead_over(self, other: "Reading", unseen_deg: float = np.nan) -> float:
        """Return how much better this reading fits, if a target that was not seen has the error `unseen_deg`."""
        theirs, own = (misfit(np.nan_to_num(one.errors_deg, nan=unseen_deg), self.shown) for one in (other, self))
        return float((theirs - own).mean(axis=0).sum())

    def clearly_beats(self, other: "Reading") -> bool:
        """Moving awkward targets out of the video must not pass for a better fit."""
        return min(self.lead_over(other), self.lead_over(other, unseen_deg=180)) > _CLEAR_LEAD


def trusted_reading(
    footage: Footage, targets: Targets, *, linear_only: bool = False, approximate: bool = False
) -> Reading:
    """Return a reading that passes every check and has no rival, or raise `CalibrationError`."""

    def read(labelled: Targets, measured: dict[str, Measurements], offset_s: float = 0.0) -> Reading:
        return _read(footage, measured, labelled, targets, offset_s, linear_only=linear_only, approximate=approximate)

    measured = footage.measure(targets.frames)
    written = read(targets, measured)
    if written.refusal is None and all(_is_flawless(eye, targets) for eye in written.eyes.values()):
        return written

    rivals = []
    for offset_s in _find_offsets_s(footage, targets, measured, written):
        moved = shifted(targets, offset_s, footage.times_s)
        rivals.append(read(moved, footage.measure(moved.frames), offset_s))
    chosen = _choose(written, rivals[0], footage.name) if rivals else written
    if chosen is written and written.eyes:
        eye = max(written.eyes.values(), key=lambda eye: len(eye.targets))
        is_suspect = written.refusal is not None or len(eye.table_fit.bad_targets) > 1
        shift = best_row_shift(eye.targets, eye.measured) if is_suspect else None
        if shift is not None:
            _check_rows_in_step(written, read(shift[1], measured), shift[0], footage.name)
    if chosen.refusal is not None:
        raise chosen.refusal
    if chosen is written and targets.in_scene:  # A device's cameras share a clock, so a tie does not put it in doubt.
        return chosen
    for rival in rivals:
        _check_beyond_doubt(chosen, rival, footage.name)
    return chosen


def _read(
    footage: Footage,
    measured: dict[str, Measurements],
    labelled: Targets,
    shown: Targets,
    offset_s: float,
    *,
    linear_only: bool,
    approximate: bool,
) -> Reading:
    eyes, refusals = {}, []
    groups = np.unique(shown.groups)
    errors_deg = np.full((len(measured), len(groups)), np.nan)
    for row, (name, measurements) in enumerate(measured.items()):
        try:
            eyes[name] = calibrate_eye(measurements, labelled, footage.subject(name), linear_only=linear_only)
            doubts = check_eye(eyes[name], shown, footage.subject(name), approximate=approximate)
            eyes[name] = replace(eyes[name], doubts=doubts)
        except CalibrationError as error:
            refusals.append(error)
        if name in eyes:
            known_deg = eyes[name].table_fit.target_errors_deg | eyes[name].table_fit.bad_targets
            errors_deg[row] = [known_deg.get(group, np.nan) for group in groups]
    return Reading(offset_s, eyes, refusals[0] if refusals else None, errors_deg, shown)


def _is_flawless(eye: EyeCalibration, shown: Targets) -> bool:
    """No rival could clearly beat such a fit, so the frames around the targets need not be read."""
    errors_deg = list(eye.table_fit.target_errors_deg.values())
    uses_all = len(errors_deg) == len(np.unique(shown.groups))
    return uses_all and eye.table_fit.error_deg < _FLAWLESS_MEAN_DEG and max(errors_deg) < _FLAWLESS_WORST_DEG


def _find_offsets_s(
    footage: Footage, targets: Targets, measured: dict[str, Measurements], written: Reading
) -> list[float]:
    meters = {name: one.meter for name, one in measured.items()}
    meters |= {name: eye.measured.meter for name, eye in written.eyes.items()}
    searched, frames = plan_trace(targets, footage.times_s)
    traces = [trace for trace in footage.measure_with(meters, frames).values() if len(trace.frames)]
    return likely_offsets_s(searched, traces, frames, footage.times_s) if traces else []


def _choose(written: Reading, rival: Reading, name: str) -> Reading:
    """Return the rival if it proves itself and changes the fit, or else the table as written."""
    if not rival.clearly_beats(written):
        return written
    if rival.refusal is None and _keeps_enough(rival):
        is_same = not written.refusal and all(_gap_deg(written, rival, eye) < _SAME_DEG for eye in rival.eyes)
        return written if is_same else rival
    if written.refusal and any(eye.table_fit.error_deg < _HARMLESS_DEG for eye in rival.eyes.values()):
        raise CalibrationError(
            f"{name} does not follow the targets as written. It seems that {describe_offset(rival.offset_s)}, but too "
            "few targets then fit to be sure. Count the times from the start of the video, and start the video before "
            "the first target."
        )
    if rival.refusal and not written.refusal and rival.bad_target_count < written.bad_target_count:
        raise rival.refusal  # The table as written passed only by leaving out the targets that show its fault.
    return written


def _check_beyond_doubt(chosen: Reading, rival: Reading, name: str) -> None:
    """Refuse if a rival fits as well and gives other gaze. A ring that is one target out of step looks like that."""
    explains_bad_targets = chosen.bad_target_count >= max(rival.bad_target_count, 1)
    if rival.lead_over(chosen) < (_TIE if explains_bad_targets else _SLIGHT_LEAD):
        return
    if 0 < rival.offset_s - chosen.offset_s < MOST_LAG_S and any(eye.fit.lag_s for eye in chosen.eyes.values()):
        return  # The fit has weighed that already, as the eye's lag behind a moving target.
    for eye in rival.eyes:
        gap_deg = _gap_deg(chosen, rival, eye)
        if gap_deg > max(_HARMLESS_DEG, _HARMLESS_ERRORS * chosen.eyes[eye].error_deg):
            raise CalibrationError(
                f"{name}: the table fits as well if {describe_offset(rival.offset_s)}, and gaze would then differ by "
                f"{gap_deg:.0f}°. Check that its times count from the start of the video. If they do, record again "
                "with the targets in an irregular order."
            )


def _keeps_enough(rival: Reading) -> bool:
    """Among hundreds of offsets, one may fit a handful of the targets by chance."""
    count = len(np.unique(rival.shown.groups))
    kept = max(len(eye.table_fit.target_errors_deg) for eye in rival.eyes.values())
    is_most = kept >= min(count, max(_MIN_KEPT_TARGETS, count - most_bad_targets(count)))
    return is_most and rival.bad_target_count <= count // _TARGETS_PER_MISS


def _gap_deg(chosen: Reading, rival: Reading, eye: str) -> float:
    """Return how far apart two readings put an eye's gaze, in the rival's frames."""
    embeddings = rival.eyes[eye].measured.embeddings[rival.eyes[eye].fit.used].astype(float)
    chosen_deg, rival_deg = (one.eyes[eye].fit.mapping.predict(embeddings)[0] for one in (chosen, rival))
    return float(angle_between(chosen_deg, rival_deg).mean())


def _check_rows_in_step(written: Reading, rival: Reading, step: int, name: str) -> None:
    if rival.refusal is None and rival.clearly_beats(written):
        direction = "down" if step > 0 else "up"
        raise CalibrationError(
            f"{name} does not follow the targets as written, but does if their angles move {direction} the table by "
            f"{abs(step)}. The angles are out of step with the times."
        )
