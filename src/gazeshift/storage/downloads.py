"""Where downloaded and converted models are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from gazeshift.storage.atomic import check_folder


def models_folder() -> Path:
    folder = Path(os.environ.get("GAZESHIFT_CACHE") or user_cache_path("gazeshift")) / "models"
    check_folder(folder)
    return folder
