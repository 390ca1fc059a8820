"""The functions of `gazeshift wild`: 3D gaze of people in ordinary images and video."""

from importlib import import_module
from typing import Any

_HOMES = {
    "benchmark": "wild_benchmark",
    "import_checkpoint": "wild_import",
    "predict": "wild_predict",
    "pseudo_label": "wild_train",
    "self_train": "wild_train",
    "train": "wild_train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"gazeshift.api.{_HOMES[name]}"), name)
