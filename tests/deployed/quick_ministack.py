"""ministack, except that instances with the same code share one copy of it, as they could on Lambda's read-only disk.

Run by its own Python. The argument is a folder to keep the code in.
"""

import sys
import tempfile
import zipfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

from ministack.app import main
from ministack.core import lambda_runtime

kept = Path(sys.argv.pop(1))


class ExtractedOnce(zipfile.ZipFile):
    def extractall(self, folder):
        contents = sorted((file.filename, file.CRC) for file in self.infolist())
        stored = kept / sha256(repr(contents).encode()).hexdigest()
        if not stored.exists():
            super().extractall(scratch := tempfile.mkdtemp(dir=kept))
            with suppress(OSError):  # Another instance was quicker.
                Path(scratch).rename(stored)
        Path(folder).rmdir()
        Path(folder).symlink_to(stored)


lambda_runtime.zipfile = SimpleNamespace(**vars(zipfile) | {"ZipFile": ExtractedOnce})
main()
