"""How the second network of the learned solver is trained: as the first, but on what benches see."""

from codedlight.reconstruction.training import learned
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.loop import Phase
from codedlight.reconstruction.unrolled import Unrolled, for_benches

_SHARES = (0.04, 0.4, 0.56)


def build() -> Unrolled:
    return for_benches()


def phases(model: Unrolled, photographs: Photographs, seconds: float) -> list[Phase]:
    """Plan the training of `model` on the device that holds it."""
    return learned.phases(model, photographs, seconds, _SHARES)
