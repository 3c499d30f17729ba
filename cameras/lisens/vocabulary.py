"""The words of LiSens."""

from codedlight.cameras.patterned import vocabulary as patterned
from codedlight.cameras.vocabulary import READING_UNIT, Term, Vocabulary, calibration_errors

VOCABULARY = patterned.VOCABULARY | Vocabulary(
    terms={
        **calibration_errors(
            "the readings of test patterns", "the lit pixels are shared evenly among the columns", READING_UNIT
        ),
        "tilt_degrees": Term("Tilt degrees", "The angle by which the line sensor is turned against the mirrors."),
        "pixels_per_column": Term(
            "Pixels per column",
            "How many of the sensor's pixels see one column of the image. It is negative if the sensor runs backwards.",
        ),
        "pixel_of_first_column": Term("Pixel of first column", "The sensor's pixel that sees the first column."),
        "blur_in_columns": Term("Blur in columns", "The blur along the sensor, as the sigma of a Gaussian."),
        "gain_spread": Term("Gain spread", "The standard deviation of the sensitivity of the sensor's pixels.", "%"),
        "latency_s": Term("Latency", "How long the modulator takes to show a pattern.", "s"),
    },
    captions={"Response to white": "How brightly the sensor sees each pixel of the white target."},
)
