"""What a webcam saw while each target showed."""

from dataclasses import dataclass

import numpy as np

from gazeshift.calibration.coverage import check_area, seen_targets
from gazeshift.calibration.webcam.regression import Features
from gazeshift.core.graph_builder import Graph
from gazeshift.core.progress import progress
from gazeshift.core.runtime import open_session
from gazeshift.errors import CalibrationError
from gazeshift.faces.appearance import Appearance
from gazeshift.sources.recording import Recording
from gazeshift.tables.targets import Targets
from gazeshift.tracking.model import Model
from gazeshift.tracking.webcam.geometry import Pose
from gazeshift.tracking.webcam.graph import EYES, add_features, by_eye, eye_crops
from gazeshift.tracking.webcam.reading import FaceReader

_MOST_READ, _MOST_KEPT = 3000, 400  # Frames. Blinks are told only among neighbours, so more are read than kept.
_REACTION_S = 0.5
_SLIP_PX = 2


@dataclass(frozen=True)
class Looks:
    """One row for each frame that is fitted."""

    targets: Targets
    poses: Pose
    crops: np.ndarray  # (N, 2, height, width)
    person: Appearance | None


def measure(recording: Recording, shown: Targets, reader: FaceReader) -> Looks:
    """Refuse a recording whose eyes were not seen at targets all over the screen."""
    shown = _after_reaction(shown).thinned(_MOST_READ)
    poses, crops, faces = {}, {}, 0
    with progress("Reading the face") as report:
        for done, sighting in enumerate(reader.read_all(recording, shown.frames)):
            frame, _, image, face = sighting
            faces += face is not None
            if face is not None and image is not None and sighting.reason is None:
                poses[frame], crops[frame] = Pose.of(face), eye_crops(image, face)
            report(done / len(shown))
    if not faces:
        raise CalibrationError(
            f"{recording.name} shows no face while the targets show. The face must be lit, upright and whole in the "
            "picture; --rotate turns it."
        )
    subject = f"The face in {recording.name}"
    seen = seen_targets(shown, np.array([*poses]), subject).thinned(_MOST_KEPT)
    check_area(seen, shown, subject)
    frames = seen.frames.tolist()
    seen_poses = Pose.stacked([poses[frame] for frame in frames])
    return Looks(seen, seen_poses, np.array([crops[frame] for frame in frames]), reader.person)


def _after_reaction(targets: Targets) -> Targets:
    """Leave out the time that the eyes take to reach a target after it jumps, but never over half of its frames."""
    kept = []
    for rows in targets.runs():
        early = np.searchsorted(targets.times_s[rows], targets.times_s[rows[0]] + _REACTION_S)
        kept.append(rows[min(int(early), len(rows) // 2) :])
    return targets[np.concatenate(kept)]


def features_of(crops: np.ndarray, model: Model | None) -> list[Features]:
    graph = Graph()
    values, lengths = zip(*add_features(graph, model), strict=True)
    graph.output("features", np.concatenate(values, axis=1), sum(lengths))
    session = open_session(graph.model().SerializeToString(), "The model", "Train it again.")

    def features(crops: np.ndarray) -> np.ndarray:
        return session.run(None, by_eye(crops))[0].astype(float)

    def mean_when_shifted(eye: int, axis: int, shift_px: int) -> np.ndarray:
        shifted = crops.copy()
        shifted[:, eye] = crops[:, eye].take(np.arange(crops.shape[axis]) + shift_px, axis, mode="clip")
        return features(shifted).mean(axis=0)

    slips = [
        (mean_when_shifted(eye, axis, _SLIP_PX) - mean_when_shifted(eye, axis, -_SLIP_PX)) / 2
        for eye in range(len(EYES))
        for axis in (-2, -1)
    ]
    ends = np.cumsum(lengths)[:-1]
    return list(map(Features, np.hsplit(features(crops), ends), np.hsplit(np.array(slips), ends)))
