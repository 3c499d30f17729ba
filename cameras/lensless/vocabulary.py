"""The words of a lensless camera with a point-spread function."""

from codedlight.cameras.bare_sensor import vocabulary
from codedlight.cameras.vocabulary import TONE_CURVE_ERROR, TONE_GAMMA, Term, Vocabulary, calibration_errors

VOCABULARY = vocabulary.VOCABULARY | Vocabulary(
    terms={
        "exposure_s": Term("Exposure", "How long each frame gathered light.", "s"),
        "wide_scene": Term("Wide scene", "Whether light from beyond the edges of the image is allowed for."),
        **calibration_errors("the frame of a moved point (as a share of its signal)", "its light is even", "%"),
        "held_out_shift": Term("Held-out shift", "How far that point was moved, in the image.", "pixels"),
        "resolution": Term("Resolution", "Two points that are nearer than this cast much the same pattern.", "pixels"),
        "exposures": Term("Exposures", "How many different exposures of the point were merged."),
        "point_exposure_s": Term("Point exposure", "The longest exposure that was tried and did not clip.", "s"),
        "point_size": Term("Point size", "The side of the screen's point, in the image.", "pixels"),
        "room_light": Term("Room light", "The background that is taken off, as a share of full scale.", "%"),
        "tone_gamma": TONE_GAMMA,
        "tone_curve_error": TONE_CURVE_ERROR,
    },
    captions={"Point-spread function": "The pattern that one point casts. Fine, bright lines give a sharp image."},
)
