"""Pixels after a recipe's own preprocessing, which show how much of its score is not learnt. This needs PyTorch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from gazeshift.datasets.crops import Crops
from gazeshift.datasets.split import Split
from gazeshift.paper.methods import Method
from gazeshift.paper.trivial import blurred_pixels
from gazeshift.sources.framing import View
from gazeshift.tracking.preprocessing import prepare
from gazeshift.training.networks.aligning_encoder import Edges
from gazeshift.training.networks.contrast import LocalContrast
from gazeshift.training.recipe import Recipe


def preprocessed_pixels(recipes: Sequence[Recipe], split: Split) -> list[Method]:
    """Return a baseline for each kind of preprocessing among the recipes, at the first such recipe's size."""
    methods: dict[str, Method] = {}
    for recipe in recipes:
        if recipe.method == "alignment":
            edges, origin = Edges(recipe.input_wh), "the gradients over their local size, which remote-fast aligns"
            method = _method("edge pixels", origin, recipe, split, lambda images, edges=edges: edges(images)[:, 1:])
        elif recipe.design.contrast == "local":
            origin = 'each pixel over its surround, as a recipe with contrast = "local" sees it'
            method = _method("local-contrast pixels", origin, recipe, split, LocalContrast(recipe.input_wh))
        else:
            continue
        methods.setdefault(method.name, method)
    return list(methods.values())


def _method(name: str, origin: str, recipe: Recipe, split: Split, step: Callable[..., Tensor]) -> Method:
    def embed(image: np.ndarray, file: str) -> np.ndarray:
        prepared = torch.tensor(prepare(image, View(), recipe.input_wh))
        maps = step(prepared[None, None].float())[0].numpy()
        return maps.ravel() if isinstance(split, Crops) else np.concatenate([blurred_pixels(m, file) for m in maps])

    return Method(name, f"No training: {origin}{'' if isinstance(split, Crops) else ', at 40×30 and blurred'}.", embed)
