"""A finished model's appearance encoder and decoder, which tracking does not need and `inspect` looks into."""

import numpy as np
import torch
from torch import Tensor, nn

from gazeshift.core.model_folder import WEIGHTS_FILE
from gazeshift.errors import ModelError
from gazeshift.tracking.model import Model
from gazeshift.training.encoders import autoencoder, contrast_step, flat_redirector
from gazeshift.training.engine.tensor_files import read_tensors
from gazeshift.training.networks.aligning_encoder import AligningEncoder
from gazeshift.training.networks.redirectors import KeypointRedirector
from gazeshift.training.recipe import Recipe


class Probe:
    """Takes (N, H, W) prepared images. A user's own encoder is never imported, so what needs it is absent."""

    def __init__(self, model: Model) -> None:
        recipe = Recipe.from_settings(model.settings.recipe)
        weights, _ = read_tensors(model.folder / WEIGHTS_FILE, "Restore it from a copy, or train that model again.")
        learnt = {name: w.numel() for name, w in weights.items() if "running_" not in name and w.is_floating_point()}
        self.parameters = sum(learnt.values())
        self.encoder_parameters = sum(count for name, count in learnt.items() if name.startswith("encoder."))
        self._parts, self._contrast = nn.ModuleDict(), contrast_step(recipe)
        if recipe.method == "keypoints":
            self._parts["redirector"] = KeypointRedirector(recipe.keypoint_network.keypoints)
        elif recipe.method in ("attention", "concatenation"):
            self._parts["redirector"] = flat_redirector(recipe)
        elif recipe.method == "alignment":
            self._parts["encoder"] = AligningEncoder(recipe.input_wh, recipe.network.embedding_size)
        elif recipe.method in ("shared", "cross-encoder") and recipe.network.encoder is None:
            self._parts["encoder"], self._parts["decoder"] = autoencoder(recipe)
        try:
            self._parts.load_state_dict({name: weights[name] for name in self._parts.state_dict()})
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"{model.folder}: the weights do not fit its recipe. Train it again.") from error
        self._parts.eval().requires_grad_(False)
        self.can_redirect = len(self._parts) > 0

    def _intensities(self, images: np.ndarray) -> Tensor:
        intensities = self._contrast(torch.tensor(images)[:, None].float())
        if isinstance(redirector := self._parts["redirector"], KeypointRedirector):
            intensities = redirector.shrunk(intensities)
        return intensities / 127.5 - 1

    def _appearance(self, images: np.ndarray) -> Tensor:
        if isinstance(encoder := getattr(self._parts, "encoder", None), AligningEncoder):
            return encoder.aligned(torch.tensor(images)[:, None].float())
        if "encoder" in self._parts:
            return self._parts["encoder"](torch.tensor(images)[:, None].float(), None)[1]
        return self._parts["redirector"].get_submodule("appearance")(self._intensities(images)).flatten(1)

    def appearance(self, images: np.ndarray) -> np.ndarray:
        """Return the appearance embeddings, shape (N, D)."""
        return torch.cat([self._appearance(images[i : i + 8]) for i in range(0, len(images), 8)]).numpy()

    def redirect(self, sources: np.ndarray, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the sources redrawn with these gaze embeddings, and their attention maps if there are any."""
        gazes, attention = torch.tensor(embeddings).float(), None
        if isinstance(encoder := getattr(self._parts, "encoder", None), AligningEncoder):
            decoded = encoder.redirected(torch.tensor(sources)[:, None].float(), gazes) / 127.5 - 1
        elif "decoder" in self._parts:
            decoded = self._parts["decoder"](torch.cat([gazes, self._appearance(sources)], dim=1))
        else:
            decoded, attention = self._parts["redirector"](self._intensities(sources), gazes)
        images = ((decoded[:, 0] + 1) * 127.5).clamp(0, 255).byte().numpy()
        return images, None if attention is None else attention[:, 0].numpy()
