"""Temporary folders that a killed process does not leave behind for long."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from lamplit.core.settings import settings

# A restarted process may get the id of the one that was killed.
_THIS_START = os.urandom(4).hex()


def scratch_folder() -> TemporaryDirectory[str]:
    """Lambda keeps its disk when a process is killed, so what that left would take the room of everyone's next work."""
    if settings().on_lambda:
        for folder in filter(_is_left_behind, Path(gettempdir()).glob("lamplit-scratch-*-*-*")):
            shutil.rmtree(folder, ignore_errors=True)
    # It has no dot, since code that cuts a path at the first one would then write to a file that every caller shares.
    return TemporaryDirectory(prefix=f"lamplit-scratch-{os.getpid()}-{_THIS_START}-", ignore_cleanup_errors=True)


def _is_left_behind(folder: Path) -> bool:
    """An emulator's instances share one disk, so another's folder may be in use."""
    *_, process, start, _ = folder.name.split("-")
    return start != _THIS_START and (process == str(os.getpid()) or not Path("/proc", process).exists())
