"""Carries a calibration over to other settings of the same bench, with no calibration target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from codedlight.findings import Finding
from codedlight.formats import Calibration
from codedlight.formats.calibrations import changed_settings, described
from codedlight.readings import Arrays


@dataclass(frozen=True)
class Adaptation:
    """How a calibration follows a change of some settings. `Camera.adaptations` lists those of a camera.

    Parameters
    ----------
    settings : tuple of str
        Keys of the camera's `binding`, such as ``timing.samples``. A section, such as ``region``, has all of its keys.
    convert : callable, optional
        Is given the calibration, whose `binding` has the old values, and returns it for the new ones. It uses no
        device, and raises `CalibrationError` if this change needs a new calibration after all.
    measure : callable, optional
        Is given the calibration as it was made, and returns the arrays that have to be measured again. The sample is in
        view. Adaptations may share one, which is then called once.
    """

    settings: tuple[str, ...]
    convert: Callable[[Calibration], Calibration] = lambda calibration: calibration
    measure: Callable[[Calibration], Arrays] | None = None

    def covers(self, key: str) -> bool:
        """Say whether the binding's `key` is one of its settings."""
        return any(key == name or key.startswith(f"{name}.") for name in self.settings)


class Adaptable(Protocol):
    def binding(self) -> dict[str, Any]: ...

    def adaptations(self) -> Sequence[Adaptation]: ...


def converted(camera: Adaptable, calibration: Calibration) -> Calibration:
    """Return the `calibration` for the `camera`'s settings, as far as that needs no device, or refuse it.

    One that was made with these very settings is returned as it is.
    """
    needed = required_adaptations(camera, calibration)
    if not needed:
        return calibration
    result = calibration
    for adaptation in needed:
        result = adaptation.convert(result)
    binding = camera.binding()  # a virtual bench has by now been set up as it was for the calibration
    changes = {key: both for key, both in changed_settings(calibration.binding, binding).items() if _is_real(key)}
    if not changes:
        return replace(calibration, binding=binding)
    origin = {"checksum": calibration.checksum, "changes": described(changes)}
    return replace(result, binding=binding, adapted_from=origin)


def required_adaptations(camera: Adaptable, calibration: Calibration) -> list[Adaptation]:
    """Return those that the `calibration` needs, or refuse a setting that none covers. Only its binding is read."""
    needed = _needed(camera, calibration)
    calibration.require_bench(camera.binding(), but=lambda key: any(each.covers(key) for each in needed))
    return needed


def measured_again(camera: Adaptable, calibration: Calibration) -> Arrays:
    """Measure the arrays of the `calibration`, as it was made, that do not hold for the `camera`'s settings."""
    measurements = dict.fromkeys(each.measure for each in _needed(camera, calibration) if each.measure)
    return {name: values for measure in measurements for name, values in measure(calibration).items()}


def revised(
    calibration: Calibration, arrays: Arrays, outdated: Sequence[str] = (), findings: Iterable[Finding] = ()
) -> Calibration:
    """Replace some `arrays`, the qualities that are their means, and the findings whose codes are `outdated`."""
    means = {name: float(values.mean()) for name, values in arrays.items() if name in calibration.quality}
    kept = [finding for finding in calibration.findings if finding.code not in outdated]
    return replace(
        calibration,
        arrays=calibration.arrays | arrays,
        quality=calibration.quality | means,
        findings=tuple(dict.fromkeys([*kept, *findings])),
    )


def adapted_findings(calibration: Calibration | None) -> tuple[Finding, ...]:
    """Say so if a run's `calibration` was made with other settings."""
    if calibration is None or not calibration.adapted_from:
        return ()
    seen = f"The calibration was adapted to these settings: {calibration.adapted_from['changes']}."
    return (Finding("calibration-adapted", "corrected", seen),)


def _needed(camera: Adaptable, calibration: Calibration) -> list[Adaptation]:
    changed = changed_settings(calibration.binding, camera.binding())
    if not (changed and calibration.binding):
        return []
    return [each for each in camera.adaptations() if any(map(each.covers, changed))]


def _is_real(key: str) -> bool:
    return not key.startswith("simulation.")
