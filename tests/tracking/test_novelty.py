import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeshift.calibration.regression import LabelledEmbeddings, Regression
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.tracking.novelty import Novelty

SIZE = 16


def fitted(rng, unit, origin):
    """Return a mapping from nine targets, and the (2, SIZE) matrix by which gaze moves its embedding."""
    per_deg = np.linalg.qr(rng.normal(size=(SIZE, 2)))[0].T / 50
    samples = LabelledEmbeddings(origin + unit * GRID_DEG @ per_deg, GRID_DEG, np.arange(len(GRID_DEG)))
    return Regression(samples, None).mapping(), per_deg


@given(st.integers(0, 1000), st.sampled_from([1e-4, 1.0, 1e3]), st.floats(-5, 5))
def test_gaze_costs_little_and_another_change_costs_what_it_does_on_average(seed, unit, origin):
    rng = np.random.default_rng(seed)
    mapping, per_deg = fitted(rng, unit, origin)
    novelty, looks, changes = Novelty.of(mapping), rng.uniform(-15, 15, (50, 2)) @ per_deg, rng.normal(size=(500, SIZE))
    changes *= 0.05
    errors_deg = mapping.predict(origin + unit * changes)[0] - mapping.predict(np.full((1, SIZE), origin))[0]

    assert novelty.squared_error(origin + unit * looks).max() < 0.3**2
    expected_deg = np.sqrt(novelty.squared_error(origin + unit * changes)).mean()
    assert expected_deg == pytest.approx(np.linalg.norm(errors_deg, axis=1).mean(), rel=0.35)
