"""The words of the single-pixel camera."""

from codedlight.cameras.patterned import vocabulary as patterned
from codedlight.cameras.vocabulary import READING_UNIT, Term, Vocabulary, calibration_errors

VOCABULARY = patterned.VOCABULARY | Vocabulary(
    terms={
        **calibration_errors("the readings of test patterns", "the light is taken to be even", READING_UNIT),
        "offset": Term("Offset", "The reading with every pixel of the pattern off.", READING_UNIT),
        "gain": Term("Gain", "What the white target adds to the offset, with every pixel on.", READING_UNIT),
        "carry_over": Term("Carry-over", "The share of a reading that is left from the pattern before.", "%"),
        "settling_s": Term("Settling time", "How long the detector takes to follow a step of the light.", "s"),
    },
    captions={
        "Response to white": "What each pixel of the white target adds to a reading. The image is divided by it."
    },
)
