import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import codedlight as cl
from codedlight.reconstruction.film.model import FilmModel
from codedlight.reconstruction.stored import SHIPPED, load_weights
from codedlight.reconstruction.training import loop
from codedlight.reconstruction.training.cameras import KINDS, random_camera
from codedlight.reconstruction.training.examples import example
from codedlight.reconstruction.training.images import Photographs, drawn
from codedlight.reconstruction.training.train import RECIPES
from codedlight.reconstruction.training.unusual import unusual


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "pictures").mkdir()
    Image.fromarray(rng.integers(0, 255, (90, 150, 3), np.uint8)).save(tmp_path / "pictures" / "a.JPG")
    Image.fromarray(rng.integers(0, 60000, (30, 20), np.uint16)).save(tmp_path / "pictures" / "b.png")
    return tmp_path / "pictures"


@pytest.mark.parametrize("model", ["learned", "bench"])
def test_trained_weights_can_be_used(cli, folder, tmp_path, model):
    cli("train", folder, "-o", "mine.safetensors", "--minutes", 0.02, "--model", model)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.safetensors", "pictures"]
    op = cl.operators.Hadamard((16, 16), 0.5)
    readings = op.forward(np.random.default_rng(0).random((16, 16)))
    mine = cl.reconstruct(readings, op, weights="mine.safetensors", noise=0).image
    assert np.allclose(op.forward(mine), readings, atol=1e-2)
    assert not np.allclose(mine, cl.reconstruct(readings, op, noise=0).image, atol=1e-2)
    assert "exists already" in cli.fails("train", folder, "-o", "mine.safetensors")


def test_training_can_improve_on_given_weights(cli, folder):
    cli("train", folder, "--start", SHIPPED / "learned.safetensors", "--minutes", 1e-6)
    before, after = load_file(SHIPPED / "learned.safetensors"), load_file("weights.safetensors")
    assert 0 < max(float((after[name] - before[name]).abs().max()) for name in before) < 0.01
    assert "holds no weights" in cli.fails("train", folder, "--start", SHIPPED / "mlnet.safetensors", "-o", "other")


def test_a_film_model_can_be_stored_as_the_shipped_one_is(tmp_path):
    model = load_weights(FilmModel, "film", None, torch.device("cpu"))
    path = tmp_path / "film.safetensors"
    RECIPES["film-compact"].save(model, path)
    assert load_file(path).keys() == load_file(SHIPPED / "film.safetensors").keys()
    before = model.state_dict()
    after = load_weights(FilmModel, "film", path, torch.device("cpu")).state_dict()
    for name, base in load_file(SHIPPED / "bench.safetensors").items():
        assert (after[name] - before[name]).norm() <= 0.2 * (before[name] - base).norm()


def test_a_folder_without_images_is_refused(cli, tmp_path):
    assert "no images" in cli.fails("train", tmp_path)


def test_training_learns_and_carries_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0)

    def steps(model, count):
        def loss(rng):
            return (model.weight - 3).square().sum()

        phase = loop.Phase("fit", 1e6, loss, lambda: [torch.optim.SGD(model.parameters(), 0.5)])
        return [step for _, step in zip(range(count), loop.fit(model, [phase], tmp_path / "checkpoint"), strict=False)]

    steps(torch.nn.Linear(1, 1), 50)
    fresh = torch.nn.Linear(1, 1)
    assert steps(fresh, 1)[0].steps == 51
    assert fresh.weight.item() == pytest.approx(3, abs=0.01)


def test_every_training_camera_and_picture_is_usable(folder):
    rng, photographs = np.random.default_rng(0), Photographs(folder)
    makers = (drawn, photographs.crop, lambda rng, *size: unusual(rng, photographs, *size))
    for turn in range(120):
        operator = random_camera(rng, KINDS[turn % len(KINDS)], 32, 64, 3)
        picture = makers[turn % 3](rng, 32, 64)
        assert 0 <= picture.min() <= picture.max() <= (1.3 if turn % 3 == 2 else 1)
        assert operator.system(torch.device("cpu")).apply(picture[None]).isfinite().all()


def test_a_training_problem_is_solved_by_its_images_to_within_its_noise(folder):
    rng, photographs = np.random.default_rng(0), Photographs(folder)
    for _ in range(40):
        problem, images = example(rng, photographs, (0.2, 0.3, 0.5), torch.device("cpu"))
        missed = (problem.residual(images).square().sum(-1, keepdim=True) / problem.system.count).sqrt()
        assert (missed < 2.5 * problem.noise + 1e-4).all()
