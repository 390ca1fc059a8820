"""Libraries that only the `research` extra installs."""

import logging
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from gazeshift.errors import SettingsError


def require_research(package: str, purpose: str) -> None:
    """Refuse before any long work, and without the seconds that importing takes."""
    if find_spec(package) is None:
        raise SettingsError(f'{purpose} needs {package}. Install it with: pip install "gazeshift[research]"')


def import_research(module: str, purpose: str) -> ModuleType:
    require_research(module.partition(".")[0], purpose)
    # pymovements configures the root logger on import, which would print each of our messages twice.
    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)  # With a handler in place, `basicConfig` does nothing.
    try:
        return import_module(module)
    finally:
        root.removeHandler(placeholder)
