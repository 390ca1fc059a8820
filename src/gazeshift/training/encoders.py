"""The networks that a recipe asks for, including a user's own encoder."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from gazeshift.errors import SettingsError
from gazeshift.training.networks import attention, densenet, redirectors
from gazeshift.training.networks.autoencoders import SplitEncoder, VectorDecoder
from gazeshift.training.networks.contrast import LocalContrast, NormalisedEncoder
from gazeshift.training.networks.mobilenet import FlatEncoder
from gazeshift.training.recipe import Recipe

_REMOTE_HIDDEN = 1280  # MobileNetV2's last width. It gives the remote encoder the paper's 1M parameters.
_REMOTE_LAYERS = _REMOTE_HEADS = 2  # Section A.2.
_FEED_FORWARD = 128
_FREE_SCALE_METHODS = ("attention", "concatenation", "shared", "cross-encoder", "autoencoder")


def contrast_step(recipe: Recipe) -> nn.Module:
    return LocalContrast(recipe.input_wh) if recipe.design.contrast == "local" else nn.Identity()


def flat_encoder(recipe: Recipe, size: int) -> nn.Module:
    body = _flat_body(recipe, size)
    # Where only a decoder reads the embedding nothing holds its scale, and at a high rate it saturates the query.
    has_norm = recipe.design.embedding_norm and recipe.method in _FREE_SCALE_METHODS
    if not has_norm and recipe.design.contrast == "raw":
        return body
    embedding_norm = nn.BatchNorm1d(size, affine=False) if has_norm else nn.Identity()
    return NormalisedEncoder(contrast_step(recipe), body, embedding_norm)


def _flat_body(recipe: Recipe, size: int) -> nn.Module:
    network = recipe.network
    if network.encoder is not None:
        return OwnEncoder(network.encoder, recipe.input_wh, size)
    if recipe.remote.backbone == "resnet18":
        from gazeshift.training.networks.resnet import ResNetEncoder

        return ResNetEncoder(size)
    hidden = _REMOTE_HIDDEN if recipe.is_remote else 0
    return FlatEncoder(recipe.input_wh, network.gaze_channels, network.gaze_repeats, size, hidden)


def flat_redirector(recipe: Recipe) -> nn.Module:
    network, (appearance, map_wh) = recipe.network, _appearance_encoder(recipe)
    if recipe.method == "concatenation":
        codes = attention.position_codes(recipe.design.position_codes, network.token_size, map_wh)
        decoder = _map_decoder(recipe, network.token_size + network.embedding_size)
        return redirectors.ConcatenatingRedirector(appearance, codes, map_wh, decoder)
    layers: tuple[nn.Module, nn.Module]
    if recipe.is_remote:
        own, cross = zip(*(_attention(recipe, map_wh, _REMOTE_HEADS) for _ in range(_REMOTE_LAYERS)), strict=True)
        layers = attention.SelfAttentionStack(own), attention.CrossAttentionStack(cross)
    else:
        layers = _attention(recipe, map_wh, heads=1)
    return redirectors.AttentionRedirector(appearance, *layers, _map_decoder(recipe, network.token_size))


def _appearance_encoder(recipe: Recipe) -> tuple[nn.Module, tuple[int, int]]:
    """Return it with the size of its map."""
    network, (width, height) = recipe.network, recipe.input_wh
    if recipe.is_remote:
        from gazeshift.training.networks.resnet import ResNetAppearance

        map_wh = width // densenet.ENLARGEMENT, height // densenet.ENLARGEMENT
        return ResNetAppearance(network.token_size, recipe.design.resnet_width), map_wh
    channels = network.appearance_channels
    encoder = redirectors.appearance_encoder(channels, network.appearance_repeats, network.token_size)
    return encoder, redirectors.token_map_wh(recipe.input_wh, channels)


def _attention(recipe: Recipe, map_wh: tuple[int, int], heads: int) -> tuple[nn.Module, nn.Module]:
    """Return one layer of self-attention and one of cross-attention."""
    design, channels = recipe.design, recipe.network.token_size
    as_authors = design.attention_block == "authors"
    return (
        attention.SelfAttention(channels, map_wh, 0 if as_authors else _FEED_FORWARD, heads, design.position_codes),
        attention.GazeCrossAttention(
            channels, recipe.network.embedding_size, heads, as_authors=as_authors, adds_query=design.query_residual
        ),
    )


def _decoder_widths(recipe: Recipe) -> tuple[int, ...]:
    """Near the eye there is one for each halving in the appearance encoder: the last given, or the first repeated."""
    channels, given = recipe.network.appearance_channels, recipe.design.decoder_channels
    if recipe.is_remote:
        return given or densenet.FULL_WIDTHS
    widths = given or (*reversed(channels), channels[0])
    return (widths[:1] * len(channels) + widths)[-len(channels) - 1 :]


def _map_decoder(recipe: Recipe, channels: int) -> nn.Module:
    decoder = densenet.dense_decoder if recipe.is_remote else redirectors.decoder
    return decoder(channels, _decoder_widths(recipe))


def autoencoder(recipe: Recipe) -> tuple[SplitEncoder, nn.Module]:
    size = recipe.network.embedding_size
    if recipe.method == "vae":
        encoded, decoded = 2 * size, size  # Means, and log variances.
    elif recipe.method == "autoencoder":
        encoded = decoded = size
    else:
        encoded = decoded = size + recipe.network.token_size  # Gaze, and appearance.
    encoder, widths = SplitEncoder(flat_encoder(recipe, encoded), size), _decoder_widths(recipe)
    if recipe.is_remote:
        return encoder, densenet.dense_vector_decoder(recipe.input_wh, decoded, widths)
    return encoder, VectorDecoder(recipe.input_wh, recipe.network.appearance_channels, decoded, widths)


class OwnEncoder(nn.Module):
    """A user's `Class(input_wh, size)`, which turns (B, 1, H, W) intensities from -1 to 1 into (B, size)."""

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
