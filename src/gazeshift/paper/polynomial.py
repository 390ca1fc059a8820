"""The calibrator of the authors' code: the mean of ridge regressions on all monomials up to degree 1, 2 and 3."""

import numpy as np

_RIDGE = 1e-3


def polynomial_predictions_deg(embeddings: np.ndarray, angles_deg: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Fit (K, D) embeddings to their angles, and return the angles of (N, D) others."""
    # The authors' fixed strength suits numbers of about unit size, which pixels and other people's encoders are not.
    centre, spread = embeddings.mean(axis=0), np.sqrt(embeddings.var(axis=0).sum()) + 1e-9
    known, tested = (embeddings - centre) / spread, (tested - centre) / spread
    fits_deg = [
        across @ np.linalg.solve(within + _RIDGE * np.eye(len(known)), angles_deg)
        for within, across in zip(_kernels(known, known), _kernels(tested, known), strict=True)
    ]
    return np.mean(fits_deg, axis=0)


def _kernels(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Return the inner products of the monomials up to each degree.

    Newton's identities give them from sums of powers, so the D³ monomials are never formed.
    """
    p1, p2, p3 = (rows**power @ (columns**power).T for power in (1, 2, 3))
    linear = 1 + p1
    quadratic = linear + (p1**2 + p2) / 2
    return [linear, quadratic, quadratic + (p1**3 + 3 * p1 * p2 + 2 * p3) / 6]
