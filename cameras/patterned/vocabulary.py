"""The words that the patterned cameras share."""

from codedlight.cameras.vocabulary import READING_UNIT, STEP, TONE_CURVE_ERROR, TONE_GAMMA, Term, Vocabulary

VOCABULARY = Vocabulary(
    terms={
        "meaning": Term(
            "Readings are",
            {
                "pairs": "Each pattern is followed by its negative, and the difference of the two readings is used.",
                "masks": "Each reading is the light that passes one pattern, without its negative.",
                "values": "Each reading is already the sum of the pixels, weighted by one pattern.",
            },
        ),
        "passes": Term("Passes", "How many colours were taken one after another."),
        "full_scale": Term("Full scale", "The largest reading that the detector can give.", READING_UNIT),
        "upright": Term("Upright", "Whether more light read more as the film began."),
        "step": STEP,
        "block_patterns": Term("Patterns in a block", "At most. The capture can end early only between blocks."),
        "spent_s": Term("Time spent", "The part of the time budget that the capture has used.", "s"),
        "second_channel": Term(
            "Second channel",
            {
                "reference": "A second detector watches the lamp, whose changes are divided out.",
                "complement": "A second detector reads the light of the mirrors that are off.",
            },
        ),
        "patterns_digest": Term("Patterns' checksum", "It identifies the patterns that a script gave."),
        "tone_curve_gamma": TONE_GAMMA,
        "tone_curve_error": TONE_CURVE_ERROR,
    },
    captions={
        "In the order taken": (
            f"Each dot is one reading, averaged over any pixels or channels. Its level is in {READING_UNIT}. "
            "Any dots marked all on or all off test the light, and should stay level unless the sample moves. "
            "Any marked inverted were taken with every mirror flipped."
        ),
        "The spectrum of the whole sample": (
            f"Two raw readings, band by band, in {READING_UNIT}. All on has the light of the whole sample, coloured by "
            "the lamp and the detector. All off has the dark level and any stray light."
        ),
        "Across the detector": "Each row is one reading, and each column is one pixel or channel of the detector.",
        "Each pattern's coefficient, corrected": (
            "A coefficient is how much of one pattern the scene holds. The curves are the largest and the root mean "
            "square (RMS) among neighbouring patterns. Where they sink into the noise, more patterns add little."
        ),
    },
)
