"""The networks that a recipe asks for, including a user's own encoder."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from gazeshift.errors import SettingsError
from gazeshift.networks.autoencoders import SplitEncoder, VectorDecoder
from gazeshift.networks.mobilenet import FlatEncoder
from gazeshift.networks.redirectors import AttentionRedirector, ConcatenatingRedirector
from gazeshift.training.recipe import Recipe


def flat_encoder(recipe: Recipe, size: int) -> nn.Module:
    if recipe.encoder is None:
        return FlatEncoder(recipe.input_wh, recipe.gaze_channels, recipe.gaze_repeats, size)
    return OwnEncoder(recipe.encoder, recipe.input_wh, size)


def flat_redirector(recipe: Recipe) -> nn.Module:
    kind = AttentionRedirector if recipe.method == "attention" else ConcatenatingRedirector
    channels, repeats = recipe.appearance_channels, recipe.appearance_repeats
    return kind(recipe.input_wh, channels, repeats, recipe.token_size, recipe.embedding_size)


def autoencoder(recipe: Recipe) -> tuple[SplitEncoder, VectorDecoder]:
    size = recipe.embedding_size
    encoded, decoded = (2 * size, size) if recipe.method == "vae" else (size + recipe.token_size,) * 2
    encoder = SplitEncoder(flat_encoder(recipe, encoded), size)
    return encoder, VectorDecoder(recipe.input_wh, recipe.appearance_channels, decoded)


class OwnEncoder(nn.Module):
    """A user's `Class(input_wh, size)`, which turns (B, 1, H, W) levels from -1 to 1 into (B, size)."""

    def __init__(self, name: str, input_wh: tuple[int, int], size: int) -> None:
        super().__init__()
        home, _, class_name = name.rpartition(":")
        try:
            self.own = getattr(_load(home), class_name)(input_wh, size)
            shape = tuple(self.own.eval()(torch.zeros(2, 1, input_wh[1], input_wh[0])).shape)
        except Exception as error:  # It is the user's code, so anything can happen.
            raise SettingsError(
                f"The encoder {name} fails ({type(error).__name__}: {error}). "
                "It must be a torch.nn.Module that is made from (input_wh, size)."
            ) from error
        if shape != (2, size):
            raise SettingsError(f"The encoder {name} must turn 2 images into the shape {(2, size)}, and gave {shape}.")

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor]:
        return (self.own(images / 127.5 - 1),)


def _load(home: str) -> ModuleType:
    if not home.endswith(".py"):
        return import_module(home)
    spec = spec_from_file_location(f"gazeshift_encoder_{Path(home).stem}", home)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
