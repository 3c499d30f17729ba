"""From a sweep to a paper's table and figure, with a small network of your own beside codedlight's solvers."""

import torch

import codedlight as cl

torch.manual_seed(0)
cnn = torch.nn.Sequential(torch.nn.Conv2d(1, 16, 5, padding=2), torch.nn.ReLU(), torch.nn.Conv2d(16, 1, 5, padding=2))
optimiser = torch.optim.Adam(cnn.parameters(), 1e-2)
for _ in range(150):  # train it to find the noise in random blocks; your own would load its weights here
    clean = torch.nn.functional.interpolate(torch.rand(8, 1, 5, 5), size=16)
    noise = 0.1 * torch.randn_like(clean)
    optimiser.zero_grad()
    (cnn(clean + noise) - noise).square().mean().backward()
    optimiser.step()


def my_network(readings, operator, noise):
    image = cl.reconstruct(torch.tensor(readings), operator, "linear", noise=noise).image.float()
    return image - cnn(image[None])[0]


grid = {"patterns.order": ["zigzag", "scrambled"], "patterns.ratio": [0.2, 0.5], "timing.samples": [4, 32]}
runs = cl.sweep("sim-spc", grid, "sweep", changes={"region.size": 32}, resume=True)
table = cl.compare(runs, solvers=["linear", "learned", my_network])
table.save("table.csv", overwrite=True)
table.save_figure("figure.pdf", overwrite=True)
print(table)
