"""Films and spectra, solved together and one by one: python -m benchmarks.together [films | spectra | spad | speed]."""

import sys
import time
from itertools import product

import numpy as np
from scipy.interpolate import interp1d
from scipy.ndimage import shift
from skimage.transform import downscale_local_mean

import codedlight as cl
from benchmarks.common import data_folder, table
from codedlight.patterns import hadamard_patterns
from codedlight.patterns.film import film_schedule

FILM_RATIO = 0.1
FILM_NOISE = 0.004


def tests(kind):
    return sorted((data_folder() / "test" / kind).iterdir())


def psnr(image, scene, axis=None):
    return -10 * np.log10(np.mean((image - scene) ** 2, axis))


def read(operator, scene, noise, rng):
    """The noise is that of an orthonormal coefficient. Also returns that of a reading."""
    sigma = noise * np.sqrt(operator.height * operator.width)
    return operator.forward(scene) + rng.normal(0, sigma, operator.reading_shape), sigma


def film_operators(order, shape, frames):
    if order == "film":
        whole = hadamard_patterns(shape)
        schedule = film_schedule(whole, round(FILM_RATIO * whole.pixels), frames)
        return [cl.operators.Hadamard.from_patterns(whole.take(numbers)) for numbers in schedule]
    return [cl.operators.Hadamard(shape, FILM_RATIO, order, seed) for seed in range(frames)]


def solved_film(film, order, **options):
    rng = np.random.default_rng(0)
    operators = film_operators(order, film.shape[1:], len(film))
    readings, noise = zip(*(read(*each, FILM_NOISE, rng) for each in zip(operators, film, strict=True)), strict=True)
    started = time.perf_counter()
    image = cl.reconstruct_series(readings, operators, noise=noise[0], **options).image
    return psnr(image, film, (1, 2)), time.perf_counter() - started


def films():
    table(("Clip", "Zigzag, one by one", "Gain with `film`", "Its worst frame", "Gain with `scrambled`"), film_rows())


def film_rows():
    for path in tests("video"):
        film = np.load(path)["frames"] / 255
        alone, _ = solved_film(film, "zigzag", together=False)
        ours, scrambled = (solved_film(film, order)[0] - alone for order in ("film", "scrambled"))
        yield path.stem, alone.mean(), ours.mean(), ours.min(), scrambled.mean()


def solved_cube(cube, ratio, noise, order="zigzag", **options):
    operator = cl.operators.Hadamard(cube.shape, ratio, order)
    readings, sigma = read(operator, cube, noise, np.random.default_rng(0))
    result = cl.reconstruct(readings, operator, noise=sigma, **options)
    return psnr(result.image, cube), result.seconds


def read_cube(path):
    cube = np.load(path).astype(float)
    return cube / cube.max()


def spectra():
    table(("Cube", "Patterns", "Noise", "One by one", "Together"), spectra_rows())


def spectra_rows():
    cases = [("zigzag", ratio, noise) for ratio in (1, 0.25) for noise in (0.05, 0.01)] + [("scrambled", 0.25, 0.01)]
    for path in tests("spectral"):
        for order, ratio, noise in cases:
            alone, ours = (
                solved_cube(read_cube(path), ratio, noise, order, together=each)[0] for each in (False, True)
            )
            yield path.stem, f"{order}, {ratio:.0%}", noise, alone, ours


def spad():
    table(("Clip", "Photons in a frame, on white", "Summed as recorded", "Aligned"), spad_rows())


def spad_rows():
    """A clip's first frame pans by 24 pixels during 1,024 binary frames."""
    for path, photons in product(tests("video"), (1.0, 0.1)):
        scene = np.load(path)["frames"][0] / 255
        views = [shift(scene, (0.3 * x, x), order=1, mode="reflect") for x in np.linspace(-12, 12, 128)]
        chances = -np.expm1(-photons * np.repeat(views, 8, axis=0))
        bits = np.random.default_rng(0).random(chances.shape, np.float32) < chances
        images = (cl.reconstruct(bits, cl.operators.Jots(scene.shape), together=each).image for each in (False, True))
        yield path.stem, photons, *(psnr(image / photons, scene) for image in images)


def speed():
    solved_film(np.ones((2, 16, 16)), "film")  # loads the weights
    for path in tests("video"):
        film = downscale_local_mean(np.load(path)["frames"] / 255, (1, 2, 2))
        print(f"{path.stem} at 64 x 64: {len(film) / solved_film(film, 'film')[1]:.1f} frames a second")
    cube = downscale_local_mean(read_cube(tests("spectral")[0]), (2, 2, 1))
    cube = interp1d(np.linspace(0, 1, cube.shape[2]), cube)(np.linspace(0, 1, 2048))
    before, slow = solved_cube(cube[..., ::16], 1, 0.05, together=False)  # its time grows with the number of bands
    after, quick = solved_cube(cube, 1, 0.05)
    print(f"2,048 bands at 64 x 64: {16 * slow / quick:.0f} times faster, and {after:.1f} dB against {before:.1f}")


if __name__ == "__main__":
    for part in (films, spectra, spad, speed):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
