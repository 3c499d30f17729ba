"""The words of the raster scanner."""

from codedlight.cameras.vocabulary import READING_UNIT, STEP, Term, Vocabulary, calibration_errors

VOCABULARY = Vocabulary(
    terms={
        **calibration_errors("the white target at other pixels", "the light is taken to be even", READING_UNIT),
        "serpentine": Term("Serpentine", "Whether every other row was scanned backwards."),
        "step": STEP,
        "offset": Term("Offset", "The reading of the capped detector.", READING_UNIT),
        "gain": Term("Gain", "What the white target adds to the offset.", READING_UNIT),
    },
    captions={
        "In the order taken": (
            f"Each dot is one reading, averaged over any channels. Its level is in {READING_UNIT}. "
            "Most are pixels. Every few rows, one pixel is read again to test the light."
        ),
        "The first readings": "How often each level occurs in the first rows. A pile at either end is clipping.",
        "Response to white": "What the white target adds to a reading at each pixel. The image is divided by it.",
    },
)
