"""The desks of the README and the tutorial."""

from pathlib import Path

import matplotlib
import numpy as np

import codedlight as cl


def first_image(reader):
    reader.shortcuts["size: 64x64"] = "size: 16x16"
    yield
    assert "The bench is ready." in reader.printed
    assert cl.Run.open("run.h5").header.view.pixel_size_um == (25, 25)


def your_recording(reader):
    yield
    assert reader.printed.count("Doubtful (wrong-order)") == 1
    assert "Wrote coins.png" in reader.printed.partition("Doubtful")[0]


def figure(reader):
    reader.shortcuts |= {"--solver auto": "--solver tv", '"run.h5")': '"run.h5", solver="tv")'}
    reader.shortcuts["--figures figures"] = "--figures figures --solver linear"
    matplotlib.use("agg")
    with cl.Bench.open("sim-spc") as bench:
        bench.capture("run.h5")
    yield
    reader.names["plt"].close()
    assert all(
        Path(name).exists() for name in ("image.pdf", "figures/image.png", "table.pdf", "pictures.png", "profile.png")
    )


def readme(reader):
    reader.shortcuts |= {"64x64": "8x8", "codedlight run bench.yaml": "codedlight run bench.yaml --solver linear"}
    sums = cl.operators.Hadamard((8, 8), order="zigzag").forward(np.tri(8))
    np.savetxt("readings.txt", (sums[0] + np.outer(sums, [1, -1]).ravel()) / 2)
    yield
    assert np.allclose(cl.reconstruct("run.h5", solver="linear").image, np.tri(8), atol=0.01)


DESKS = {
    "README.md": readme,
    "tutorial/first-image.md": first_image,
    "tutorial/your-recording.md": your_recording,
    "tutorial/figure.md": figure,
}
