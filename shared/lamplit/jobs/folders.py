"""The folder that each run of a job gets."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from lamplit.core.settings import settings


def new_folder() -> TemporaryDirectory[str]:
    """Lambda keeps its disk when a process is killed, so what that left would take the room of everyone's next jobs."""
    parent = None
    if settings().on_lambda:  # Elsewhere, other workers share the disk.
        parent = Path(gettempdir(), "lamplit-jobs")
        shutil.rmtree(parent, ignore_errors=True)
        parent.mkdir(exist_ok=True)
    return TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
