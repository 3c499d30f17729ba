"""Forward models. A new linear camera gets every solver by adding one operator here."""

from codedlight.reconstruction.operators.base import LinearOperator
from codedlight.reconstruction.operators.convolution import Convolution
from codedlight.reconstruction.operators.custom import Custom, Stack
from codedlight.reconstruction.operators.fourier import Fourier
from codedlight.reconstruction.operators.from_patterns import operator_of
from codedlight.reconstruction.operators.hadamard import Hadamard
from codedlight.reconstruction.operators.illuminated import Illuminated
from codedlight.reconstruction.operators.jots import Jots
from codedlight.reconstruction.operators.maps import dot_test
from codedlight.reconstruction.operators.mask import Mask
from codedlight.reconstruction.operators.matrix import Blocks, Matrix
from codedlight.reconstruction.operators.separable import Line, Separable
from codedlight.reconstruction.operators.separable_sum import SeparableSum

__all__ = [
    "Blocks",
    "Convolution",
    "Custom",
    "Fourier",
    "Hadamard",
    "Illuminated",
    "Jots",
    "Line",
    "LinearOperator",
    "Mask",
    "Matrix",
    "Separable",
    "SeparableSum",
    "Stack",
    "dot_test",
    "operator_of",
]
