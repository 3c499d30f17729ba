"""The system of some rows of a Kronecker product that is nearly orthogonal."""

from dataclasses import dataclass

from torch import Tensor

from codedlight.reconstruction.operators.kronecker import Kronecker
from codedlight.reconstruction.systems import IterativeSystem


@dataclass(eq=False, kw_only=True)
class WhitenedSystem(IterativeSystem):
    """Conjugate gradients that are preconditioned by Gram-Schmidt on the whole product.

    For the start of a coarse-to-fine order, one step gives the undamped inverse.

    Attributes
    ----------
    whitening : Kronecker
        Makes the rows orthonormal, once each has length 1.
    """

    whitening: Kronecker
    steps: int = 60  # a limit only: the iteration stops when it has converged
    least_damping: float = 1e-9

    def precondition(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        """Blend the inverse that holds without damping with the one that holds under a large damping."""
        shift = self.fitted(damping)
        inverse = self._measured / (self._power + shift)
        scale = self.gains * inverse
        whitened = self._measured * self.whitening.forward(scale * coefficients)
        return scale * self.whitening.adjoint(whitened) + shift * inverse.square() * coefficients
