"""The words of a FlatCam."""

from codedlight.cameras.bare_sensor import vocabulary
from codedlight.cameras.vocabulary import Term, Vocabulary, calibration_errors

VOCABULARY = vocabulary.VOCABULARY | Vocabulary(
    terms={
        **calibration_errors("a test picture's frame (as a share of its signal)", "the white frame is scaled", "%"),
        "model_error": Term("Model error", "The part of the held-out error that reaches the image, less noise.", "%"),
        "stripes_error": Term("Stripes error", "The held-out error from stripes alone, before it was refined.", "%"),
        "rank_one_share": Term("Rank-one share", "How much of the stripes' frames a separable model explains.", "%"),
        "terms": Term("Terms", "How many pairs of matrices the model adds up."),
        "angle_deg": Term("Angle", "By how much the mask is turned against the sensor.", "degrees"),
        "screen_gamma": Term("Screen gamma", "The light of the screen grows as its grey level to this power."),
    },
    captions={
        "Left matrix, red plane": "Each row is the shadow that one row of the scene casts down the sensor, in red.",
    },
)
