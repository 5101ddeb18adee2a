"""Every detector. Where several speak of one statement, the first one's loss is kept."""

from importlib import import_module

from rules.guards.detectors.detector import Detector

_FILES = (
    "disabled_test",
    "deleted_test",
    "tolerance",
    "launch_check",
    "api_check",
    "barrier",
    "refusal",
    "assertion",
    "bounds_guard",
    "index_width",
    "contiguity",
    "device_guard",
    "stream",
    "launch_limit",
    "autotune_state",
    "initialisation",
    "numeric_guard",
)
DETECTORS: dict[str, Detector] = {
    detector.kind: detector for detector in (import_module(f"{__package__}.{name}").DETECTOR for name in _FILES)
}
