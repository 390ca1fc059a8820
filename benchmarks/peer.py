"""The peer: Pupil Labs' 2D pupil detector with a polynomial calibration, helped wherever that is cheap.

Doubtful detections are kept out of its calibration, and replaced by the last good one in the test. It is tried with
and without image registration against slip, and the better result on each recording counts.
"""

import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from labelled import calibration_tables, decode_grey

from gazeshift.geometry import angle_between

NAME = "Pupil Labs' 2D detector"
# Its own requirements would put a second OpenCV over gazeshift's.
ABSENT = f"{NAME} (LGPL) is not installed. To compare with it, run: pip install --no-deps pupil-detectors"
MIN_CONFIDENCE = 0.6
_MARGIN_DEG = 5  # How far beyond the calibrated angles the polynomial may go.


def is_installed() -> bool:
    return find_spec("pupil_detectors") is not None


def detect(images: np.ndarray) -> tuple[list[dict], float]:
    """Return the detector's result for each image, and its milliseconds per image."""
    from pupil_detectors import Detector2D

    detector = Detector2D()
    started_s = time.perf_counter()
    pupils = [detector.detect(image) for image in images]
    return pupils, 1000 * (time.perf_counter() - started_s) / len(images)


def good_centres_px(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's pupil centre, and whether its confidence and size are good."""
    pupils, _ = detect(images)
    centres_px, confidences, diameters_px = (
        np.array([pupil[key] for pupil in pupils]) for key in ("location", "confidence", "diameter")
    )
    is_good = confidences > MIN_CONFIDENCE
    usual_px = np.median(diameters_px[is_good])
    return centres_px, is_good & (np.abs(diameters_px - usual_px) < usual_px / 2)


def score(folder: Path, table: Path) -> tuple[float, float]:
    """Return the mean error on test.csv after calibrating on `table`, and the share of good detections."""
    errors_deg, good_share = _score_all_tables(folder)
    return errors_deg[table], good_share


@cache
def _score_all_tables(folder: Path) -> tuple[dict[Path, float], float]:
    images, tables = decode_grey(folder), calibration_tables(folder)
    centres_px, is_good = good_centres_px(images)
    registered_px = _undo_slip(centres_px, images, reference_frames=read_table(tables[-1])[0])
    candidates = [
        {table: _test_error_deg(positions_px, is_good, table) for table in tables}
        for positions_px in (centres_px, registered_px)
    ]
    return min(candidates, key=lambda errors_deg: sum(errors_deg.values())), is_good.mean()


def read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = np.genfromtxt(path, delimiter=",", names=True)
    return table["frame"].astype(int), np.column_stack([table["yaw_deg"], table["pitch_deg"]])


def _undo_slip(centres_px: np.ndarray, images: np.ndarray, reference_frames: np.ndarray) -> np.ndarray:
    """Register each image, at half size, to the parts of the reference frames that hardly move."""
    halves = np.array([cv2.pyrDown(image) for image in images], np.float32)
    reference = np.median(halves[reference_frames], axis=0)
    activity = cv2.GaussianBlur(halves[reference_frames].std(axis=0), (0, 0), sigmaX=2)
    mask = np.uint8(activity < np.percentile(activity, 65))
    criteria = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 20, 1e-4)

    warps = np.tile(np.eye(2, 3, dtype=np.float32), (len(images), 1, 1))
    for frame, half in enumerate(halves):
        with suppress(cv2.error):  # It did not converge, so the identity stays.
            _, warps[frame] = cv2.findTransformECC(
                half, reference, warps[frame].copy(), cv2.MOTION_EUCLIDEAN, criteria, mask, gaussFiltSize=5
            )
    return np.einsum("nij,nj->ni", warps[:, :, :2], centres_px) + 2 * warps[:, :, 2]


def _test_error_deg(centres_px: np.ndarray, is_good: np.ndarray, table: Path) -> float:
    test_frames, truth_deg = read_table(table.with_name("test.csv"))
    return angle_between(gaze_deg(centres_px, is_good, table)[test_frames], truth_deg).mean()


def gaze_deg(centres_px: np.ndarray, is_good: np.ndarray, table: Path) -> np.ndarray:
    """Return each frame's gaze after calibrating on `table`. A poor detection repeats the last good one."""
    frames, targets_deg = read_table(table)
    frames, targets_deg = frames[is_good[frames]], targets_deg[is_good[frames]]
    calibrated_px = centres_px[frames]
    is_near = np.all(np.abs(centres_px - calibrated_px.mean(axis=0)) < np.ptp(calibrated_px, axis=0), axis=1)
    usable = np.flatnonzero(is_good & is_near)
    latest_usable = usable[np.maximum(np.searchsorted(usable, np.arange(len(centres_px)), "right") - 1, 0)]
    terms = _polynomial_terms(centres_px[latest_usable])
    coefficients, *_ = np.linalg.lstsq(terms[frames], targets_deg)
    return np.clip(terms @ coefficients, targets_deg.min(axis=0) - _MARGIN_DEG, targets_deg.max(axis=0) + _MARGIN_DEG)


def _polynomial_terms(centres_px: np.ndarray) -> np.ndarray:
    """A quadratic with one fourth-order term, on coordinates scaled to about 1."""
    x, y = centres_px.T / 320
    powers = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 2))
    return np.column_stack([x**of_x * y**of_y for of_x, of_y in powers])
