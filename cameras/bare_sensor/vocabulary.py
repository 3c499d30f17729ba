"""The words of all lensless cameras."""

from codedlight.cameras.vocabulary import READING_UNIT, Term, Vocabulary

VOCABULARY = Vocabulary(
    terms={
        "model": Term(
            "Model",
            {
                "separable": "The mask acts on the rows and the columns of the scene separately, by two matrices.",
                "convolution": "Every point of the scene casts the same shadow, the point spread function, shifted.",
            },
        ),
        "bayer": Term("Bayer order", "The red, green and blue filters of the first 2 x 2 pixels, row by row."),
        "full_scale": Term("Full scale", "The largest level that a pixel of the sensor can give.", READING_UNIT),
        "dark": Term("Dark level", "The level of a pixel without light, which is subtracted.", READING_UNIT),
        "binning": Term("Binning", "How many pixels along each side are joined into one, before solving."),
        "hot_pixels": Term("Hot pixels", "How many pixels of the sensor are bright in the dark."),
        "screen_latency_s": Term("Screen latency", "How long the screen takes to show a picture.", "s"),
    },
    captions={
        "First frame, binned 2 \N{MULTIPLICATION SIGN} 2": (
            "What the sensor saw, with each four pixels averaged. Without a lens, it does not look like the scene."
        ),
        "Its levels": (
            f"How many pixels of that frame have each level, in {READING_UNIT}. "
            "A peak at the sensor's highest level means too much light."
        ),
    },
)
