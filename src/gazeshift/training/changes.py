"""What changes in an eye's pictures, found from the pictures alone: where, how much, and in which blinks."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from gazeshift.geometry import from_pixels, to_pixels
from gazeshift.sources.stream import nearest

SIZE_WH = 64, 48
FINE_PX, COARSE_PX = (0.6, 3.0), (2.5, 7.0)  # The blurs between which `detail` lies.
_CONTRAST_FLOOR = 0.15  # Of the frame's mean. It keeps flat skin from being blown up into noise.
_THUMBNAIL_WH = 16, 12
_BLINK_REACH_S = 0.3  # This long before and after its middle, a blink is over.
_HALF_SHUT_S = 0.2
# In the usual distance between two of a clip's frames.
_LEAST_BLINK_DISTANCE, _LEAST_DETOUR = 1.0, 0.5
_ALIKE_SHARE = 0.4  # Of a blink's distance from the open eye.
_MOST_EXAMPLES = 200
_PATCH_IRISES = 0.7
_MAIN_CHANGES = 5  # Principal components. Noise spreads over all of them.


def detail(image: np.ndarray, sigmas_px: tuple[float, float] = FINE_PX) -> np.ndarray:
    """Return a frame's structure at `SIZE_WH`, with even contrast, so that a faint iris counts beside lashes."""
    band = _band(image, sigmas_px)
    side_px = 2 * round(sigmas_px[1]) + 1
    return _standardised(band / np.sqrt(cv2.blur(band * band, (side_px, side_px)) + _CONTRAST_FLOOR))


def _band(image: np.ndarray, sigmas_px: tuple[float, float]) -> np.ndarray:
    """Take out shading, exposure and grain."""
    small = cv2.resize(image, SIZE_WH, interpolation=cv2.INTER_AREA).astype(np.float32)
    sharp, soft = (cv2.GaussianBlur(small, (2 * round(2.4 * sigma_px) + 1,) * 2, sigma_px) for sigma_px in sigmas_px)
    return _standardised(sharp - soft)


def _standardised(band: np.ndarray) -> np.ndarray:
    return band / (cv2.norm(band) / band.size**0.5 + 0.01)


@dataclass(frozen=True)
class MovingPart:
    """Where one clip's pictures change."""

    deviations: np.ndarray  # Of each pixel's `detail`, flat.
    centre: np.ndarray  # An image point.
    axes: np.ndarray  # (2, 2): its rows are the long and the short semi-axis of the ellipse that holds the eye.

    @classmethod
    def of(cls, images: np.ndarray) -> "MovingPart":
        deviations = np.std([detail(image) for image in images], axis=0).ravel() + 1e-6
        places, weights = _pixel_places(np.arange(len(deviations))), deviations.astype(float) ** 4
        variances, directions = np.linalg.eigh(np.cov(places.T, aweights=weights, bias=True) + 1e-3 * np.eye(2))
        return cls(deviations, weights @ places / weights.sum(), (2 * np.sqrt(variances) * directions).T[::-1])

    def sample_places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, 2) image points, more of them where more changes."""
        totals = self.deviations.cumsum(dtype=float)
        return _pixel_places(totals.searchsorted((np.arange(count) + rng.random()) / count * totals[-1]))


def steadiness_and_motion(images: np.ndarray) -> tuple[float, float]:
    """Return the share of fine structure that all frames have in common, and how much frames differ beyond noise."""
    details = np.array([_band(image, FINE_PX).ravel() for image in images]) / np.sqrt(np.prod(SIZE_WH))
    centred = details - details.mean(axis=0)
    variances, directions = np.linalg.eigh(centred @ centred.T)
    main = directions[:, -_MAIN_CHANGES:] * np.sqrt(np.abs(variances[-_MAIN_CHANGES:]))
    # Blinks are too rare to reach this percentile.
    motion = np.percentile(np.square(main[:, None] - main).sum(axis=-1), 75)
    return float(np.square(details.mean(axis=0)).sum()), float(motion)


def followed_change(images: np.ndarray, points: np.ndarray, iris_diameter: float) -> float:
    """Return how much a patch that moves with the point changes between frames, over a patch that stays behind."""
    size_wh = images.shape[2], images.shape[1]
    side_px = max(round(_PATCH_IRISES * iris_diameter * np.sqrt(np.prod(size_wh)) / 2), 5)
    places_px = to_pixels(points, size_wh)

    def patch(frame: int, place: int) -> np.ndarray:
        values = cv2.getRectSubPix(images[frame], (side_px, side_px), tuple(places_px[place]), patchType=cv2.CV_32F)
        return (values - values.mean()) / (values.std() + 1)

    changes = [
        [np.square(patch(one, one) - patch(other, place)).mean() for place in (other, one)]
        for one, other in enumerate(np.random.default_rng(0).permutation(len(images)))
    ]
    following, staying = np.mean(changes, axis=0) + 1e-6
    return float(following / staying)


def _pixel_places(numbers: np.ndarray) -> np.ndarray:
    rows, columns = np.divmod(numbers, SIZE_WH[0])
    return from_pixels(np.c_[columns, rows], SIZE_WH).astype(np.float32)


def _thumbnails(images: Iterable[np.ndarray]) -> np.ndarray:
    """Return each frame as a short unit vector, without its exposure and any even slope of light."""
    small = np.array([cv2.resize(image, _THUMBNAIL_WH, interpolation=cv2.INTER_AREA) for image in images], np.float32)
    rows, columns = np.indices(small.shape[1:]).reshape(2, -1)
    slopes = np.linalg.qr(np.c_[rows, columns, np.ones(len(rows))])[0].astype(np.float32)
    flat = small.reshape(len(small), -1)
    flat -= flat @ slopes @ slopes.T
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1)


def find_blinks(images: Iterable[np.ndarray], times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which frames of one clip surely show a shut eye, and which surely an open one.

    In a blink, neither the frame shortly before nor the one shortly after can stand in, although those two are more
    alike. A picture that the eye also dwells on may be a far glance or an eye held shut, so it is neither.
    """
    pictures = _thumbnails(images)

    def distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.linalg.norm(one - other, axis=1)

    usual = np.median(distances(pictures, np.random.default_rng(0).permutation(pictures))) + 1e-6
    before, after = (pictures[nearest(times_s, times_s + step_s)] for step_s in (-_BLINK_REACH_S, _BLINK_REACH_S))
    away = np.minimum(distances(pictures, before), distances(pictures, after))
    is_brief = (away > _LEAST_BLINK_DISTANCE * usual) & (away - distances(before, after) > _LEAST_DETOUR * usual)
    if not is_brief.any():
        return is_brief, ~is_brief
    deepest = np.flatnonzero(is_brief & (away >= np.median(away[is_brief])))[:_MOST_EXAMPLES]
    is_alike = 2 - 2 * pictures @ pictures[deepest].T < (_ALIKE_SHARE * away[deepest]) ** 2
    is_blink = is_alike[is_brief].sum(axis=0) >= is_alike[~is_brief].sum(axis=0)
    brief_s = times_s[is_brief]
    is_far = np.abs(brief_s[nearest(brief_s, times_s)] - times_s) > _HALF_SHUT_S
    return is_brief & is_alike[:, is_blink].any(axis=1), is_far & ~is_alike.any(axis=1)


def with_lids_drawn_shut(image: np.ndarray, part: MovingPart, rng: np.random.Generator) -> np.ndarray:
    """Pull the skin from both sides over the moving part, for video in which nobody blinks."""
    height, width = image.shape
    turn, (size, seam) = rng.normal(0, 0.4), rng.uniform((0.9, -0.7), (1.3, 0.7))
    axes = size * np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ part.axes
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
    along, across = ((from_pixels(pixels, (width, height)) - part.centre) @ np.linalg.inv(axes)).transpose(2, 0, 1)
    gap = np.sqrt(np.maximum(1 - (along / 1.3) ** 2, 0))
    beyond = across - seam * gap
    pull = gap * (np.tanh(8 * beyond) - seam) * np.exp(-np.abs(beyond) / 2)
    sources_px = (pixels + pull[..., None] * axes[1] * (width / 2, height / 2)).astype(np.float32)
    return cv2.remap(image, sources_px[..., 0], sources_px[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
