"""Near-eye gaze tracking: train without labels, calibrate on a few targets, track in real time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gazeshift.api.benchmark import benchmark as benchmark
    from gazeshift.api.calibrate import calibrate as calibrate
    from gazeshift.api.calibrate import recentre as recentre
    from gazeshift.api.compare import compare as compare
    from gazeshift.api.demo import demo as demo
    from gazeshift.api.embed import embed as embed
    from gazeshift.api.evaluate import evaluate as evaluate
    from gazeshift.api.export import export as export
    from gazeshift.api.inspect import inspect as inspect
    from gazeshift.api.live import cameras as cameras
    from gazeshift.api.live import live as live
    from gazeshift.api.simulate import simulate as simulate
    from gazeshift.api.track import track as track
    from gazeshift.api.train import clear_cache as clear_cache
    from gazeshift.api.train import train as train
    from gazeshift.errors import GazeShiftError as GazeShiftError
    from gazeshift.sources.framing import Framing as Framing
    from gazeshift.sources.framing import View as View
    from gazeshift.tracking.tracker import Tracker as Tracker

# Each name is imported on first use, so that a command loads only the libraries that it needs.
_HOMES = {
    "Framing": "sources.framing",
    "GazeShiftError": "errors",
    "Tracker": "tracking.tracker",
    "View": "sources.framing",
    "benchmark": "api.benchmark",
    "calibrate": "api.calibrate",
    "cameras": "api.live",
    "clear_cache": "api.train",
    "compare": "api.compare",
    "demo": "api.demo",
    "embed": "api.embed",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "inspect": "api.inspect",
    "live": "api.live",
    "recentre": "api.calibrate",
    "simulate": "api.simulate",
    "track": "api.track",
    "train": "api.train",
}
__all__ = list(_HOMES)

# A subpackage takes its name here on its first import. Importing this empty one now leaves the name to the function.
import_module(f"{__name__}.live")
globals().pop("live", None)


def __getattr__(name: str) -> Any:
    if name == "wild":
        return import_module(f"{__name__}.wild")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
