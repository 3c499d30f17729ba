"""Carries a LiSens camera's calibration over to another region or timing."""

from dataclasses import replace
from functools import partial

import numpy as np

from codedlight.calibration import line_tilt
from codedlight.calibration.line import LineOptics
from codedlight.calibration.line_regridding import completed, regridded_matrix, regridded_optics
from codedlight.calibration.regridding import Axis, regridded
from codedlight.cameras.adaptation import revised
from codedlight.cameras.lisens.calibrate import GEOMETRY_CODES, geometry, geometry_findings, noise_and_light, read_lines
from codedlight.cameras.patterned.rig import Rig
from codedlight.formats import Calibration
from codedlight.readings import Arrays


def for_region(rig: Rig, calibration: Calibration, rows: Axis, columns: Axis) -> Calibration:
    """Express the optics and the response in the new pixels. The sensor is as it was."""
    given = calibration.arrays
    old = [_optics({name: values[..., channel] for name, values in given.items()}) for channel in range(rig.passes)]
    new = [regridded_optics(optics, rows, columns) for optics in old]
    tilts = np.array([optics.tilt for optics in new])
    margin = line_tilt.margin_for(rows.pixels, tilts)
    matrices = [regridded_matrix(optics, rows, columns, margin) for optics in old]
    arrays: Arrays = {
        "matrix": np.stack(matrices, axis=-1).astype(np.float32),
        "position": np.stack([optics.position for optics in new], axis=-1),
        "spread": np.stack([optics.spread[0] for optics in new], axis=-1),
        "tilt": tilts,
        "response": regridded(given["response"], rows, columns),
    }
    quality = calibration.quality | geometry(rig, new[rig.middle_channel])
    findings = geometry_findings(rig, arrays, quality)
    return revised(replace(calibration, quality=quality), arrays, GEOMETRY_CODES, findings)


def _optics(colour: Arrays) -> LineOptics:
    shape = colour["response"].shape
    stored = LineOptics(shape, colour["position"], colour["gain"], colour["spread"][None], float(colour["tilt"]))
    return completed(stored, colour["matrix"])


def sensor_on_sample(rig: Rig, channel: int) -> Arrays:
    """Measure the dark levels and the noise under the light of one colour. They are the sensor's, so they fit all."""
    model, _ = noise_and_light(rig, partial(read_lines, rig, channel))
    return {name: np.stack([values] * rig.passes, axis=-1) for name, values in model._asdict().items()}
