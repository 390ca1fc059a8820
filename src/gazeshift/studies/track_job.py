"""Track one recording into all of its outputs."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gazeshift.core.claims import together
from gazeshift.core.progress import progress
from gazeshift.errors import CalibrationError, ModelError, RecordingError, SettingsError
from gazeshift.geometry import USUAL_IRIS_MM
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source
from gazeshift.sources.recording import Recording
from gazeshift.studies.track_outputs import Destination, Outputs, check_table
from gazeshift.tables.gaze_table import Columns, in_blocks
from gazeshift.tables.timestamps import TimestampSource, with_timestamps
from gazeshift.tracking.model import Model
from gazeshift.tracking.opening import open_for_model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.tracker import Tracker
from gazeshift.tracking.webcam.opening import face_advice, naming_a_face
from gazeshift.tracking.webcam.settings import Webcam

if TYPE_CHECKING:
    from gazeshift.calibration.result import Calibration
    from gazeshift.core.screen import Screen
    from gazeshift.studies.trace import Trace
    from gazeshift.tables.table import TableSource

log = logging.getLogger(__name__)

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Job:
    """A recording, and a profile or the targets to fit one to. With neither, eye cameras give only axes."""

    source: Source
    profile: FilePath | Profile | None = None
    targets: "TableSource | None" = None
    to: Destination = field(default_factory=Destination)
    model: FilePath | None = None
    framing: Framing | None = None
    swap: bool = False
    fps: float | None = None
    screen: "Screen | None" = None
    timestamps: TimestampSource | None = None
    webcam: Webcam | None = None  # The pictures show a face.
    iris_mm: float = USUAL_IRIS_MM

    @property
    def subject(self) -> str:
        return str(self.source) if isinstance(self.source, str | PathLike) else "the array"

    @property
    def inputs(self) -> list[object]:
        return [self.source, self.profile, self.targets, self.timestamps]


@dataclass(frozen=True)
class Result:
    files: list[Path]  # The gaze table comes first.
    columns: Columns  # The gaze table itself, if it had no file to go to.
    quality: dict[str, Any]


def run_job(job: Job, *, assess: bool = False) -> Result:
    """Write the outputs, which appear only when the last frame is done. With `assess`, measure their quality."""
    check_table(job.to, job.inputs)
    tracker, recording = _open(job)
    gives_gaze = tracker.profile.settings.gives_gaze
    if not gives_gaze:
        job.to.refuse_if_it_needs_gaze()
    if not recording.time_is_known:
        if job.to.needs_clock:
            raise RecordingError(
                f"{recording.name} has no clock, which rates, blinks and events need. Give --fps or --timestamps."
            )
        log.warning(
            "%s has no clock, so time_s supposes 30 frames a second. Give --fps or --timestamps.", recording.name
        )
    trace = None
    if assess:
        from gazeshift.studies.trace import Trace

        trace = Trace()
    reasons = Counter[str | None]()  # None counts the valid rows.
    with together(), ExitStack() as stack:
        outputs = Outputs(job.to, tracker, recording, job.inputs, stack, is_fitted=job.targets is not None)
        sinks = [*outputs.sinks, trace.add] if trace else outputs.sinks
        report = stack.enter_context(progress(f"Tracking {recording.name}"))
        with in_blocks(sinks, tracker.eyes, has_screen=tracker.screen is not None) as write_row:
            writers = [write_row, *outputs.writers]
            for sample in tracker.track(recording) if gives_gaze else _with_axes(job, tracker, recording):
                for write in writers:
                    write(sample)
                reasons[sample.reason] += 1
                if sample.frame % 256 == 0:
                    report(sample.frame / len(recording))
        outputs.finish()
    if outputs.files:
        valid = f", {reasons[None] / len(recording):.1%} valid" if gives_gaze else ""
        log.info("Wrote %d frames to %s%s.", len(recording), outputs.files[0], valid)
    if not reasons[None]:
        _explain_no_gaze(job, tracker, recording.name, reasons.most_common(1)[0][0])
    facts = _assess(trace, tracker.profile, recording) if trace else {}
    return Result(outputs.files, outputs.columns(), facts | (asdict(job.to.events) if job.to.events else {}))


def _with_axes(job: Job, tracker: Tracker, recording: Recording) -> Iterator[Sample]:
    """Track with no calibration, by an eyeball that is fitted to the recording itself."""
    from gazeshift.calibration.eye_model.no_targets import SelfFitted  # A profile starts faster without it.

    reader, needs = Model(job.model).state_reader, "Fixations and saccades need a calibration or the optical axis."
    if not reader.settings.finds_pupil:
        if job.to.events:
            raise CalibrationError(f"{needs} {job.model} knows no pupil, so it gives no axis.")
        return tracker.track(recording)
    fitted = SelfFitted(recording, reader, tracker.framing)
    if job.to.events and not fitted.gives_axis:
        raise CalibrationError(f"{needs} {fitted.refusals[0]}")
    for refusal in fitted.refusals:
        log.warning("No optical axis: %s", refusal)
    return fitted.samples(job.iris_mm)


def _explain_no_gaze(job: Job, tracker: Tracker, name: str, reason: str | None) -> None:
    settings = tracker.profile.settings
    if not settings.face and (advice := face_advice(job.source, tracker.framing)):
        log.warning("%s", advice)
    elif settings.gives_gaze:
        log.warning('%s: no frame has valid gaze, mostly for the reason "%s". Look at an --overlay.', name, reason)


def _open(job: Job) -> tuple[Tracker, Recording]:
    source = with_timestamps(job.source, job.timestamps)
    profile = job.profile if job.profile is None or isinstance(job.profile, Profile) else Profile.load(job.profile)
    if job.webcam or (profile and profile.settings.face):
        tracker = _face_tracker(job, source, profile)
        return tracker, tracker.open(source, job.fps)
    with naming_a_face(source, profile.settings.framing if profile else job.framing):
        return _open_eyes(job, source, profile)


def _face_tracker(job: Job, source: Source, profile: Profile | None) -> Tracker:
    if profile is not None:
        if profile.settings.face is None:
            raise ModelError(f"{profile.name} is for eye cameras, not a face. Calibrate with --face, or leave it out.")
        if job.webcam not in (None, Webcam(), profile.settings.face.webcam):
            raise SettingsError("A profile holds its camera's place and field of view. Leave those options out.")
        return Tracker(profile, swap=job.swap, screen=job.screen)
    if job.targets is not None:
        return Tracker(_calibrated(job, source, job.targets))
    if job.model is not None or job.swap:
        raise SettingsError("A face with no calibration takes no --model or --swap.")
    return Tracker.for_face(job.screen, job.webcam, job.framing)


def _open_eyes(job: Job, source: Source, profile: Profile | None) -> tuple[Tracker, Recording]:
    if profile is not None:
        tracker = Tracker(profile, swap=job.swap, screen=job.screen, iris_mm=job.iris_mm)
    elif job.targets is not None:
        tracker = Tracker(_calibrated(job, source, job.targets), iris_mm=job.iris_mm)
    else:
        from gazeshift.tracking.graph import assemble_profile  # Tracking with a profile starts faster without it.

        encoder = Model(job.model)
        recording, framing = open_for_model(source, encoder, job.framing, job.fps)
        bare = assemble_profile(encoder.state_reader, framing, recording.sizes_wh)
        tracker = Tracker(bare, swap=job.swap, iris_mm=job.iris_mm)
        if recording.framing == tracker.framing:
            return tracker, recording
    return tracker, tracker.open(source, job.fps)


def _calibrated(job: Job, source: Source, targets: "TableSource") -> Profile:
    # Tracking with a profile starts faster without these.
    from gazeshift.calibration.wearer import calibrate_wearer
    from gazeshift.calibration.webcam.person import calibrate_face

    framing = job.framing or Model(job.model).settings.framing
    framing = replace(framing, swap=framing.swap != job.swap)
    fitted: Calibration
    if job.webcam:
        fitted = calibrate_face(source, targets, job.screen, job.webcam, model=job.model, framing=framing, fps=job.fps)
    else:
        fitted = calibrate_wearer(source, targets, model=job.model, framing=framing, fps=job.fps, screen=job.screen)
    # A batch keeps warnings in its summary.
    is_notable = fitted.offset_s != 0 or any(eye.bad_targets or eye.unseen_targets for eye in fitted.eyes.values())
    log.log(logging.WARNING if is_notable else logging.INFO, "Calibrated %s.\n%s", job.subject, fitted.describe())
    return fitted.profile


def _assess(trace: "Trace", profile: Profile, recording: Recording) -> dict[str, Any]:
    from gazeshift.calibration.reference import calibration_of
    from gazeshift.studies.metrics import errors_deg
    from gazeshift.studies.quality import quality
    from gazeshift.tables.device_targets import device_targets
    from gazeshift.tables.gaze_reading import Gaze

    found: dict[str, Any] = quality(trace)
    if not profile.settings.is_calibrated:
        return found if profile.settings.gives_gaze else found | {"valid_share": None}
    found |= calibration_of(profile)
    device = recording.device
    if device and device.camera and "validation" in device.target_kinds and trace.valid.any():
        try:
            targets = device_targets(device, "validation", trace.times_s)
        except RecordingError:  # Most recordings have no validation.
            return found
        gaze = Gaze(trace.times_s, trace.angles_deg, trace.valid)
        found["validation_error_deg"] = round(float(np.mean(errors_deg(gaze, targets))), 3)
    return found
