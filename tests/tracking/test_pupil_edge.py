import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeshift.tracking.pupil_edge import outline, refined


def covariance(major_px, minor_px, angle_deg):
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    axes = np.array([[cos, -sin], [sin, cos]]) * (major_px / 4, minor_px / 4)
    return axes @ axes.T


def drawn(centre_px, shape, pupil=30, iris=110):
    """An exact ellipse with a soft edge."""
    offsets = np.dstack(np.meshgrid(np.arange(160), np.arange(120))) - centre_px
    radii = np.sqrt(np.einsum("hwi,ij,hwj->hw", offsets, np.linalg.inv(4 * shape), offsets))
    return (pupil + (iris - pupil) * (0.5 + 0.5 * np.tanh((radii - 1) * 16))).round().astype(np.uint8)


def found(image, centre_px, shape):
    return refined([image], [outline(*centre_px, *shape.flat[[0, 1, 3]])])[0]


@given(
    major_px=st.floats(20, 60),
    roundness=st.floats(0.5, 0.9),
    angle_deg=st.floats(-85, 85),
    miss=st.tuples(st.floats(-0.03, 0.03), st.floats(-0.03, 0.03), st.floats(0.9, 1.1)),
    levels=st.sampled_from([(30, 110), (10, 22), (220, 90)]),
)
def test_a_rough_ellipse_is_made_exact(major_px, roundness, angle_deg, miss, levels):
    centre_px, shape = np.array([80.3, 60.6]), covariance(major_px, roundness * major_px, angle_deg)
    ellipse = found(drawn(centre_px, shape, *levels), centre_px + np.array(miss[:2]) * major_px, shape * miss[2] ** 2)

    assert ellipse[:2] == pytest.approx(centre_px, abs=0.004 * major_px)
    assert ellipse[2:4] == pytest.approx((major_px, roundness * major_px), abs=0.2 + 0.005 * major_px)
    assert ellipse.angle_deg == pytest.approx(angle_deg, abs=2)
    assert ellipse.confidence > 0.9


@pytest.mark.parametrize("gain", [1, 200], ids=["8 bits", "16 bits"])
def test_glints_and_a_lid_lower_the_confidence_and_leave_the_ellipse(gain):
    centre_px, shape = np.array([80.0, 60.0]), covariance(44, 36, 20)
    image = drawn(centre_px, shape)
    image[:48] = 190
    for glint_px in ((100, 66), (72, 76)):
        cv2.circle(image, glint_px, 3, 255, -1)
    ellipse = found(image if gain == 1 else image.astype(np.uint16) * gain, centre_px + 1, shape * 1.1)

    assert ellipse[:4] == pytest.approx((80, 60, 44, 36), abs=0.8)
    assert 0.4 < ellipse.confidence < 0.8


@pytest.mark.parametrize("noise", [0, 20])
@pytest.mark.parametrize("centre_px", [(80, 60), (-500, 1e6)])
def test_a_picture_with_no_edge_gives_no_confidence(noise, centre_px):
    image = np.random.default_rng(0).normal(100, noise, (120, 160)).astype(np.uint8)
    ellipse = found(image, centre_px, covariance(40, 40, 0))

    assert np.isfinite(ellipse).all()
    assert ellipse.confidence < 0.2
