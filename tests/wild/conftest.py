from functools import partial

import cartoons
import numpy as np
import pytest

from gazeshift import wild
from gazeshift.wild.gat.crops import DEFAULT_SCALE, crop_head
from gazeshift.wild.gat.model import PeopleModel, PeopleSettings


@pytest.fixture(scope="session")
def cartoon_folder(tmp_path_factory):
    """A small GaT that has learned the gaze of `cartoons`, in stills and in clips. Tests only read it."""
    import torch

    from gazeshift.wild.gat.files import save_gat
    from gazeshift.wild.gat.network import GazeTransformer

    torch.manual_seed(0)
    rng, network, steps = np.random.default_rng(0), GazeTransformer("small"), 600
    gazes = rng.uniform(-0.8, 0.8, (900, 2))
    gazes = gazes[np.hypot(*gazes.T) < 0.85]
    pictures = (cartoons.picture((64, 64, g, rng.integers(2)), grey=rng.integers(30, 130)) for g in gazes)
    crops = [crop_head(p, cartoons.box(64, 64) + rng.uniform(-1, 1, 4), network.input_px) for p in pictures]
    crops, truth = torch.tensor(np.array(crops)), torch.tensor(np.array([*map(cartoons.vector, gazes)])).float()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        if step % 2:  # Clips whose gaze glides from one place to another.
            paths = np.linspace(*gazes[rng.integers(len(gazes), size=(2, 6))], 8, axis=1)
            rows = np.square(paths[:, :, None] - gazes).sum(axis=-1).argmin(axis=-1)
        else:
            rows = rng.integers(len(gazes), size=(24, 1))
        optimiser.zero_grad()
        (network(crops[rows]) - truth[rows]).norm(dim=-1).mean().backward()
        optimiser.step()
        schedule.step()
    folder = tmp_path_factory.mktemp("Größe 视线 3") / "cartoons"
    save_gat(network, PeopleSettings("small", network.input_px, DEFAULT_SCALE, "cartoons", {"steps": steps}), folder)
    return folder


@pytest.fixture(scope="session")
def predict(cartoon_folder):
    return partial(wild.predict, model=PeopleModel(cartoon_folder))
