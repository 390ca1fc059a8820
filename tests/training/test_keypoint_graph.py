"""What the built-in model measures beside the pupil's rough place. All eyes are simulated."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gazeshift.core.graph_builder import Graph
from gazeshift.core.runtime import open_session
from gazeshift.geometry import aspect_scale, from_pixels, pixels_per_unit
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer
from gazeshift.sources.framing import resized
from gazeshift.tracking.model import STARTER, Model, state_column
from gazeshift.training.engine.tensor_files import read_tensors
from gazeshift.training.networks.edge_centring import edge_shift
from gazeshift.training.networks.keypoint_encoder import KeypointEncoder
from gazeshift.training.networks.keypoint_graph import keypoint_graph
from gazeshift.training.objectives.augment import covered_cells


@pytest.fixture(scope="module")
def encoder():
    network = KeypointEncoder((128, 96), 1).eval()
    weights, _ = read_tensors(STARTER / "weights.safetensors", "")
    network.load_state_dict({name.removeprefix("encoder."): values for name, values in weights.items()})
    return network


@pytest.fixture(scope="module")
def shift_px():
    """Return a function that centres a guess, in a square picture, on an ellipse with the true covariance."""
    graph = Graph()
    shapes = {"image": (1, 64, 64), "centre": (2,), "reach": (2,), "covariance": (3,)}
    graph.output("shift", edge_shift(*(graph.input(name, np.float32, *shape) for name, shape in shapes.items())), 2)
    session = open_session(graph.model().SerializeToString(), "", "")

    def run(image, guess_px, covariance_px):
        values = image[None], from_pixels(guess_px, (64, 64)), (0.5, 0.5), covariance_px.flat[[0, 1, 3]] / 16**2
        return 32 * session.run(None, {name: np.float32([one]) for name, one in zip(shapes, values, strict=True)})[0][0]

    return run


@given(
    miss_px=st.tuples(st.floats(-1, 1), st.floats(-1, 1)),
    skew=st.floats(-0.5, 0.5),
    size=st.floats(0.9, 1.1),
    levels=st.sampled_from([(30, 110), (10, 22), (220, 90)]),
)
def test_the_edge_takes_out_most_of_a_miss_whatever_the_guessed_size(shift_px, miss_px, skew, size, levels):
    centre_px, covariance_px = np.array([30.3, 33.6]), 16 * np.array([[1.2, skew], [skew, 0.8]])
    offsets = np.dstack(np.meshgrid(range(64), range(64))) - centre_px
    radii = np.sqrt(np.einsum("hwi,ij,hwj->hw", offsets, np.linalg.inv(4 * covariance_px), offsets))
    image = np.interp(np.tanh((radii - 1) * 8), (-1, 1), levels)
    left_px = miss_px + shift_px(image, centre_px + miss_px, covariance_px * size**2)

    assert np.linalg.norm(left_px) < 0.03 + 0.25 * np.linalg.norm(miss_px)


def test_a_picture_with_no_edge_moves_nothing(shift_px):
    assert shift_px(np.full((64, 64), 80), (20, 20), 16 * np.eye(2)) == pytest.approx((0, 0), abs=1e-3)


def inputs_of(eyes):
    return np.array([resized(eye.image, (128, 96)) for eye in eyes])


def test_the_built_in_graph_is_more_exact_than_its_network_alone(encoder):
    wearers = [Wearer(seed, kind="bright-pupil").eyes["left"] for seed in range(3)]
    eyes = [one.render(EyeState(*angles)) for one in wearers for angles in GRID_DEG[:5]]
    images, true = inputs_of(eyes), from_pixels([eye.pupil_px for eye in eyes], (240, 180))
    inputs = {"image": np.float32(images[:, None]), "scale": np.float32(aspect_scale([4 / 3] * len(eyes)))}
    alone = open_session(keypoint_graph(encoder, (128, 96), with_state=True, centres=False), "", "").run(None, inputs)[
        0
    ]
    centred = Model().encode(images, 4 / 3)[0]

    assert np.median(np.linalg.norm(centred - true, axis=1)) < 0.7 * np.median(np.linalg.norm(alone - true, axis=1))


def test_the_patch_grows_with_the_pupil_and_holds_a_wide_one(encoder):
    eyes = [Wearer(seed).eyes["left"].render(EyeState(0, 5, pupil_mm)) for pupil_mm in (2, 7) for seed in range(8)]
    with torch.no_grad():
        coarse = encoder.coarse_stage(torch.tensor(inputs_of(eyes))[:, None].float())
    narrow, wide = coarse.patch_zoom.exp().view(2, -1)

    assert (wide / narrow).mean() > 1.1
    for eye, side in zip(eyes, coarse.patch_side, strict=True):
        assert side * pixels_per_unit(eye.image.shape[::-1]) > eye.pupil_diameter_px


def test_the_opening_is_the_area_between_the_lids(wearer):
    eyes = [wearer.eyes["left"].render(EyeState(closure=closure)) for closure in (-0.25, 0, 0.4, 1)]
    openings = state_column(Model().encode(inputs_of(eyes), 4 / 3)[1], "opening")[:, 0]

    assert openings == pytest.approx([4 * eye.opening.mean() for eye in eyes], abs=0.1)


def test_an_outline_covers_the_cells_of_its_moved_view_and_a_missing_one_none():
    outlines = np.array([[(-0.5, -1), (0, -1), (0, 0), (-0.5, 0)], np.full((4, 2), np.nan)])
    shares = covered_cells(outlines, np.array([[[1, 0, 0.75], [0, 1, 0]]] * 2), (4, 2))

    assert shares[0] == pytest.approx([0, 0, 0.5, 0.5, 0, 0, 0, 0], abs=0.1)
    assert np.isnan(shares[1]).all()
