"""The pixel-level prior with the paper's 100 filters, 5 blocks and 10 components, trained like the shipped one."""

from codedlight.reconstruction.pixelcnn.model import PAPER, PixelCNN
from codedlight.reconstruction.training.pixelcnn import phases

__all__ = ["build", "phases"]


def build() -> PixelCNN:
    return PixelCNN(PAPER)
