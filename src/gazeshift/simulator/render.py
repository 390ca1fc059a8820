"""One frame of one eye, with its true labels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from gazeshift.geometry import CORNEA_MAGNIFICATION, rotation_to, unit
from gazeshift.simulator.anatomy import Anatomy, Lids
from gazeshift.simulator.eyeball import EyePose, glint_pixels, trace_eyeball
from gazeshift.simulator.face import FaceView
from gazeshift.simulator.rig import PinholeCamera, Rig, Slip
from gazeshift.simulator.spectacles import view_through_lens


@dataclass(frozen=True)
class EyeState:
    yaw_deg: float = 0.0  # Relative to the headset.
    pitch_deg: float = 0.0
    pupil_mm: float = 4.0
    closure: float = 0.0  # 1 is shut, and below 0 the eye is wide.
    slip: Slip = field(default_factory=Slip)
    squint: float = 0.0  # At 1, the lower lid closes as much as the upper.


@dataclass(frozen=True)
class RenderedEye:
    image: np.ndarray  # uint8, (height, width).
    pupil_px: np.ndarray  # The centre of the pupil's image, hidden parts included.
    pupil_covariance_px: np.ndarray  # (2, 2) of the points in that image; zeros if it is out of view.
    iris_diameter_px: float  # As if seen head on.
    pupil_diameter_px: float  # As if the eye looked into the camera.
    pupil_visible: float  # The share of the pupil that lids and the image's edge leave.
    openness: float  # The lids' gap as a share of this person's usual one at this gaze.
    glints_px: np.ndarray  # (LEDs, 2), hidden ones included.
    lid_gap_mm: float
    opening: np.ndarray  # The share of each pixel that lies between the lids.
    axis: np.ndarray  # The optical axis in the camera's frame: right, down and away from the camera.
    axis_across: np.ndarray  # Its first two for a camera that has turned to face the pupil,
    up_across: np.ndarray  # and the same for the head's up.


class EyeRenderer:
    """Renders one person's eye in one rig."""

    def __init__(self, anatomy: Anatomy, rig: Rig, *, noise_std: float = 1.5, seed: int = 0) -> None:
        self.anatomy, self.rig = anatomy, rig
        self._noise_std = noise_std
        self._rng = np.random.default_rng(seed)
        self._place(Slip())

    def _place(self, slip: Slip) -> None:
        self._slip, self._camera = slip, PinholeCamera(self.rig, slip)
        self._face = FaceView(self.anatomy, self.rig, self._camera)
        self._lens = view_through_lens(self._camera, self.anatomy.texture_seed) if self.anatomy.has_spectacles else None

    def render(self, state: EyeState) -> RenderedEye:
        if state.slip != self._slip:
            self._place(state.slip)
        anatomy, camera = self.anatomy, self._camera
        kappa = rotation_to((-anatomy.nose_side * anatomy.kappa_deg[0], -anatomy.kappa_deg[1]))
        turn = camera.turn @ rotation_to((state.yaw_deg, state.pitch_deg)) @ kappa
        pose = EyePose(anatomy.centre_mm(state.yaw_deg, state.pitch_deg), turn)
        pupil_centre_mm = pose.along_axis(anatomy.pupil_depth_mm)
        px_per_mm = camera.focal_px / float((pupil_centre_mm - camera.position_mm) @ camera.axes[2])

        lids = Lids(state.pitch_deg, state.closure, state.squint)
        image, opening, shadow = self._face.lids(lids)
        pupil_px, pupil_visible = camera.project(pupil_centre_mm), 0.0
        glints_px, is_sharp = glint_pixels(anatomy, camera, pose)
        covariance_px, window = np.zeros((2, 2)), self._eye_window()
        if min(image[window].shape) > 2:
            eyeball = trace_eyeball(anatomy, camera, window, pose, state.pupil_mm)
            seen = eyeball.reflectance * shadow[window] + self._glints(glints_px, is_sharp, window)
            image[window] += (seen - image[window]) * opening[window]
            moments = cv2.moments(eyeball.pupil)
            if moments["m00"] > 1:
                corner_px = window[1].start, window[0].start
                pupil_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + corner_px
                covariance_px = np.array([moments[f"mu{p}"] for p in ("20", "11", "11", "02")]).reshape(2, 2)
                covariance_px /= moments["m00"]
                margin_px = min(*pupil_px, *(camera.size_wh - pupil_px))
                in_frame = min(margin_px / (0.5 * state.pupil_mm * px_per_mm), 1) ** 2
                pupil_visible = float((eyeball.pupil * opening[window]).sum() / moments["m00"] * in_frame)

        upper_mm, lower_mm = anatomy.lid_heights_mm(np.zeros((1, 1)), lids)
        head_on_distance_mm = float(np.linalg.norm(camera.position_mm)) - anatomy.pupil_depth_mm
        return RenderedEye(
            image=self._photographed(image * self._face.lashes(lids)),
            pupil_px=pupil_px,
            pupil_covariance_px=covariance_px,
            iris_diameter_px=2 * anatomy.iris_radius_mm * px_per_mm,
            pupil_diameter_px=CORNEA_MAGNIFICATION * state.pupil_mm * camera.focal_px / head_on_distance_mm,
            pupil_visible=pupil_visible,
            openness=1 - state.closure,
            glints_px=glints_px,
            lid_gap_mm=(upper_mm - lower_mm).item(),
            opening=opening,
            axis=camera.axes @ turn[:, 2],
            axis_across=_across_view(turn[:, 2], pupil_centre_mm, camera),
            up_across=_across_view(np.array([0, 1, 0]), pupil_centre_mm, camera),
        )

    def _photographed(self, reflectance: np.ndarray) -> np.ndarray:
        if self._lens is not None:
            reflectance = reflectance * self._lens.passed + self._lens.added
        blur_px = float(np.hypot(0.6, self.rig.blur_mm * self._camera.px_per_mm))
        image = cv2.GaussianBlur(255 * (reflectance + self.rig.fog) * self._face.light, (0, 0), blur_px)
        image = image + self._noise_std * self._rng.standard_normal(image.shape, np.float32)
        return np.clip(image + 0.5, 0, 255).astype(np.uint8)

    def _eye_window(self) -> tuple[slice, slice]:
        """The rows and columns that can show the eye."""
        reach_mm = self.anatomy.half_width_mm + 1
        corners = np.array([(x, y, z) for x in (-reach_mm, reach_mm) for y in (-11, 11) for z in (3, 14)])
        corners_px = np.clip(self._camera.project(corners), 0, self.rig.size_wh).astype(int)
        (left, top), (right, bottom) = corners_px.min(axis=0), corners_px.max(axis=0)
        return slice(top, bottom), slice(left, right)

    def _glints(self, centres_px: np.ndarray, sharp: np.ndarray, window: tuple[slice, slice]) -> np.ndarray:
        radius_px = (max(self.rig.glint_radius_mm * self._camera.px_per_mm, 0.6) * np.where(sharp, 1, 1.6))[:, None]
        down = np.exp(-(((np.mgrid[window[0]] - centres_px[:, 1:]) / radius_px) ** 2))
        across = np.exp(-(((np.mgrid[window[1]] - centres_px[:, :1]) / radius_px) ** 2))
        return ((down.T * np.where(sharp, 5, 0.8) * self.rig.glint_gain) @ across).astype(np.float32)


def _across_view(direction: np.ndarray, point_mm: np.ndarray, camera: PinholeCamera) -> np.ndarray:
    """Return a direction's x and y for a camera that has turned to face this point."""
    forward = unit(point_mm - camera.position_mm)
    right = unit(camera.axes[0] - forward * (camera.axes[0] @ forward))
    return np.array([right, np.cross(right, forward)]) @ direction
