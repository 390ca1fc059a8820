"""What the recipes of the paper add where it is silent, and that the networks of stored models are still built."""

from pathlib import Path

import numpy as np
import pytest
import torch
from crop_datasets import crops

import gazeshift
from gazeshift.tracking.model import Model
from gazeshift.training.encoders import flat_redirector
from gazeshift.training.networks.aligning_encoder import AligningEncoder
from gazeshift.training.networks.attention import GazeCrossAttention
from gazeshift.training.networks.contrast import LocalContrast
from gazeshift.training.networks.shared_by_eyes import shared_directions
from gazeshift.training.probe import Probe
from gazeshift.training.recipe import load_recipe

OLD = Path(__file__).parents[1] / "fixtures" / "format-1"


def crop_images(person=0):
    return torch.nn.functional.interpolate(torch.tensor(crops(person, 60)[0])[:, None].float(), (32, 64))


def test_local_contrast_takes_out_exposure_and_side_light_and_leaves_a_blank_image_blank():
    images, contrast = crop_images(), LocalContrast((64, 32))
    relit = images * torch.linspace(0.5, 0.9, 64)

    assert (contrast(relit) - contrast(images)).abs().mean() < 0.15 * contrast(images).std()
    assert (contrast(torch.zeros(1, 1, 32, 64)) - 127.5).abs().max() < 0.1


@pytest.mark.parametrize("adds_query", [False, True], ids=["equation-4", "variant"])
def test_only_the_variant_passes_gaze_where_all_tokens_are_alike(adds_query):
    torch.manual_seed(0)
    layer, features = GazeCrossAttention(8, 3, as_authors=True, adds_query=adds_query), torch.randn(1, 8, 1, 1)
    one, other = layer(features.expand(2, -1, 4, 5), torch.randn(2, 3))

    assert ((one - other).abs().max() > 0.1) == adds_query


def test_what_two_eyes_share_is_their_gaze_and_not_their_face():
    generator, people = torch.Generator().manual_seed(0), torch.arange(1200) % 12
    yaws, pitches = torch.randn(2, 1200, 1, generator=generator)
    features = 0.1 * torch.randn(1200, 2, 20, generator=generator)
    features[..., 0] += yaws * torch.tensor([1, -1])  # The second eye is mirrored.
    features[..., 1] += pitches
    features[..., 2] += 5 * torch.randn(12, 1, generator=generator)[people]
    features[..., 3] *= 50  # What differs between the eyes, such as how each was cut out.

    spreads = shared_directions(features, people).norm(dim=1) * features.flatten(0, 1).std(dim=0)

    assert spreads[:2].min() > 10 * spreads[2:].max()


def test_an_embedding_of_what_eyes_share_still_redirects():
    torch.manual_seed(0)
    encoder, images = AligningEncoder((64, 32), 64).eval().requires_grad_(False), crop_images()
    encoder.head.weight *= 100  # Or an untrained one hardly warps.
    redirected = []
    for people in (None, torch.arange(30) % 5):
        encoder.fit_projection(images, people)
        own = encoder(images, None)[0]
        redirected += [encoder.redirected(images, embeddings) for embeddings in (own, own.roll(1, dims=0))]
    to_itself, to_another = ((each - images).abs().median() for each in redirected[2:])

    assert to_itself < 0.3 * to_another


def test_the_remote_redirector_of_0_2_0_has_the_weights_that_it_had():
    design = {"attention_block": "transformer", "resnet_width": 64, "decoder_channels": None, "token_size": 128}
    shapes = {
        name: w.shape for name, w in flat_redirector(load_recipe("remote").overridden(**design)).state_dict().items()
    }

    assert (len(shapes), sum(shape.numel() for shape in shapes.values())) == (242, 12146609)
    assert shapes["appearance.stages.2.0.downsample.0.weight"] == (512, 256, 1, 1)
    assert shapes["cross_attention.1.to_query.1.weight"] == (128,)


def test_a_paper_model_of_0_2_0_still_redirects_and_fine_tunes_under_its_recipes_name(tmp_path):
    stored = Model(OLD / "paper-model")
    redirected, attention = Probe(stored).redirect(np.zeros((2, 32, 32), np.uint8), np.eye(2, 12))
    tuned = gazeshift.train(OLD / "recording", tmp_path, recipe="paper-small", init=stored.folder, steps=1)

    assert (redirected.shape, attention.shape) == ((2, 32, 32), (2, 5, 5))
    assert Model(tuned).settings.recipe["attention_block"] == "transformer"
