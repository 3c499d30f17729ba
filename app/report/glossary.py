"""What the names of solvers and corrections mean. Each camera has its own words in its `Vocabulary`."""

from codedlight.corrections import CorrectionName
from codedlight.reconstruction.names import SolverName

SOLVERS: dict[SolverName, str] = {
    "linear": "Least squares. It shows what the readings hold, and guesses nothing else.",
    "tv": "Total variation. It prefers flat areas with sharp edges.",
    "learned": "A neural network fills in what was not measured, as it learned to from other pictures.",
    "best": "The same network as learned, run for longer and averaged over four flips.",
    "pixelcnn": "A neural network prefers pixels that are likely, given their neighbours.",
    "plug-and-play": "Your own denoiser decides what a likely image is.",
    "ml": "Maximum likelihood. It fits the bits alone, noise and all.",
    "ista": "It builds each patch of the image from a few stored patches.",
    "fista": "It builds each patch of the image from a few stored patches, in fewer steps than ista.",
    "mlnet": "A small neural network that builds each patch of the image from a few stored patches.",
}
CORRECTIONS: dict[CorrectionName, str] = {
    "outliers": "Faulty readings, such as spikes and dropouts, are left out.",
    "lag": "Readings that were out of step with their patterns, or with a scanner's motors, are put back in place.",
    "polarity": "More light gave a lower reading, so the readings are inverted.",
    "nonlinearity": "The detector's response was bent or clipped, and is straightened.",
    "drift": "A slow change of the light is taken out.",
    "flicker": "A ripple of the light is taken out.",
    "offset": "A constant that is in every reading is subtracted.",
    "motion": "The frames of a moving scene are aligned before they are summed.",
}
