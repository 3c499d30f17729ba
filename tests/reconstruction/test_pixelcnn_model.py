import itertools
import math

import pytest
import torch
from skimage import data as samples

from codedlight.reconstruction.pixelcnn.gradient import gradient, turned_gradient
from codedlight.reconstruction.pixelcnn.mixture import Mixture
from codedlight.reconstruction.pixelcnn.model import PAPER, SMALL, PixelCNN, Size
from codedlight.reconstruction.stored import load_weights

EXACT = torch.float64


def untrained(size=SMALL):
    """Every weight is random, so that no path hides behind a zero."""
    torch.manual_seed(0)
    model = PixelCNN(size).double().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.02 * torch.randn_like(weight)
    return model


def picture(*shape):
    image = 0.1 + 0.8 * torch.rand(shape, dtype=EXACT, generator=torch.Generator().manual_seed(1))
    return image, torch.full((shape[0], 1, 1, 1), 0.02, dtype=EXACT)


def parameters(model, image, noise):
    return torch.cat([part.flatten(1, -3) for part in vars(model(image, noise, EXACT)).values()], 1)


@pytest.mark.parametrize(("size", "channels"), [(SMALL, 3), (SMALL, 1), (PAPER, 3)])
def test_no_distribution_depends_on_its_own_pixel_or_a_later_one(size, channels):
    model, (image, noise), pixels = untrained(size), picture(1, channels, 5, 6), 30
    changed = (image.flatten(2) + 0.05 * torch.eye(pixels)[:, None]).unflatten(2, (5, 6))
    noise = noise.expand(pixels, -1, -1, -1)
    moved = parameters(model, changed, noise) - parameters(model, image.expand_as(changed), noise)
    depends = moved.abs().amax(1).flatten(1) > 1e-13  # the pixel that was changed, then the distribution
    assert not depends.tril().any()
    assert depends.diagonal(1)[torch.arange(1, pixels) % 6 > 0].all()


def test_the_context_has_no_blind_spot_and_stays_within_the_reach():
    model = untrained()
    centre = model.reach + 2
    image, noise = picture(1, 3, centre + 2, 2 * centre + 1)
    image.requires_grad_()
    (slope,) = torch.autograd.grad(parameters(model, image, noise)[..., centre, centre].sum(), image)
    seen = slope[0].abs().sum(0) > 0
    assert seen[centre - 6 : centre, centre - 4 : centre + 5].all()
    assert (seen.nonzero() - centre).abs().max() <= model.reach


@pytest.mark.parametrize("widen", [-5, 0, 4])
def test_the_256_levels_of_a_grey_pixel_sum_to_one(widen):
    mixture = untrained()(*picture(1, 1, 3, 4), EXACT)
    mixture = Mixture(mixture.logits, mixture.means, mixture.log_scales + widen, mixture.couplings)
    levels = torch.linspace(0, 1, 256, dtype=EXACT)[:, None, None, None].expand(-1, 1, 3, 4)
    torch.testing.assert_close(mixture.log_probability(levels).exp().sum(0), torch.ones(3, 4, dtype=EXACT))


def test_coupled_colours_sum_to_the_colours_before_them():
    """Summing over green and blue leaves the distribution of red, whose levels sum to one like those of grey."""
    whole = untrained()(*picture(1, 3, 3, 3), EXACT)
    mixture = Mixture(*(part[..., 2:, 2:] for part in vars(whole).values()))
    red_alone = Mixture(mixture.logits, mixture.means[:, :1], mixture.log_scales[:, :1], mixture.couplings)
    levels = torch.linspace(0, 1, 256, dtype=EXACT)
    for red in levels[[0, 100, 255]]:
        colours = torch.cartesian_prod(red[None], levels, levels).T.reshape(1, 3, 256, 256)
        total = mixture.log_probability(colours).logsumexp((0, 1, 2))
        torch.testing.assert_close(total, red_alone.log_probability(red.reshape(1, 1, 1, 1)).squeeze())


@pytest.mark.parametrize("channels", [1, 3])
def test_the_gradient_matches_finite_differences(channels):
    model, (image, noise), step = untrained(), picture(1, channels, 4, 5), 1e-6
    nudges = step * torch.eye(image.numel(), dtype=EXACT).reshape(-1, *image.shape[1:])
    up, down = (
        model.log_likelihood(image + sign * nudges, noise.expand(len(nudges), -1, -1, -1), EXACT).sum((1, 2))
        for sign in (1, -1)
    )
    slope = gradient(model, image, noise, EXACT).flatten()
    torch.testing.assert_close(slope, (up - down) / (2 * step), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("blocks", [SMALL.blocks, PAPER.blocks])
def test_tiles_leave_no_seams(blocks):
    model, (images, noise) = untrained(Size(8, blocks, 2)), picture(2, 3, 31, 43)
    whole = gradient(model, images, noise, EXACT, tile=64)
    torch.testing.assert_close(gradient(model, images, noise, EXACT, tile=16), whole, rtol=1e-10, atol=1e-10)


def test_the_eight_orders_differ_and_each_comes_back_the_right_way_up():
    model = load_weights(PixelCNN, "pixelcnn", None, torch.device("cpu"))
    image, noise = torch.full((1, 1, 14, 17), 0.5), torch.full((1, 1, 1, 1), 0.02)
    image[0, 0, 4, 11] += 0.03
    slopes = [turned_gradient(model, image, noise, torch.float32, turn)[0, 0] for turn in range(8)]
    assert all(slope[2:-2, 2:-2].min() == slope[4, 11] for slope in slopes)
    assert not any(torch.allclose(one, other) for one, other in itertools.combinations(slopes, 2))


def test_the_shipped_prior_codes_a_photograph_in_under_four_bits():
    model = load_weights(PixelCNN, "pixelcnn", None, torch.device("cpu"))
    image = torch.from_numpy(samples.astronaut()[60:156, 170:266] / 255).float().permute(2, 0, 1)[None]
    assert -model.log_likelihood(image, torch.zeros(1, 1, 1, 1)).mean() / (3 * math.log(2)) < 4
