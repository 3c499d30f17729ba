"""The pixel-level prior with the paper's 100 filters, 5 blocks and 10 components, trained like the shipped one."""

from codedlight.reconstruction.pixelcnn.model import paper_model as build
from codedlight.reconstruction.training.pixelcnn import phases

__all__ = ["build", "phases"]
