"""The words of the dense binary sensor."""

from codedlight.cameras.vocabulary import Term, Vocabulary, calibration_errors

VOCABULARY = Vocabulary(
    terms={
        "oversampling": Term("Oversampling", "How many jots lie along each side of one pixel of the image."),
        "psf_sigma": Term("Blur", "The blur of the lens, as the sigma of a Gaussian.", "jots"),
        "frames": Term("Frames", "How many frames the capture was set to take."),
        "frames_per_image": Term("Frames per image", "How many frames make one image of the series."),
        "recording": Term("Recording", "The file that was played in place of a sensor."),
        **calibration_errors("how often each jot fires in test frames", "the thresholds are those of the design", "%"),
        "share_of_thresholds_corrected": Term(
            "Share of thresholds corrected", "Jots that fire at another number of photons than the design says.", "%"
        ),
        "median_dark_rate": Term("Median dark rate", "What a usual jot counts without light.", "photons a frame"),
        "share_of_hot_jots": Term("Share of hot jots", "They fire in most dark frames, and are left out.", "%"),
        "share_of_dead_jots": Term("Share of dead jots", "They never fire, and are left out.", "%"),
        "share_of_erratic_jots": Term("Share of erratic jots", "They fit no threshold, and are left out.", "%"),
    },
    captions={
        "First frame": "A jot is a pixel of one bit. It fires, and is white here, if enough photons reach it.",
        "Jots that fire": "The share of the jots that fire in each frame. It stays level if the light is steady.",
        "Threshold of each jot, top left": "How many photons each jot needs to fire, in one corner of the sensor.",
    },
    image_unit="photons per jot and frame",
)
