"""SAM CLI, except that it zips the same files only once. Run by its own Python.

SAM names a zip after the hash of its files, but makes it again for every deploy. The first argument is a folder to keep
the zips in, and the others are SAM's.
"""

import os
import sys
import zlib
from pathlib import Path

from samcli.cli.main import cli
from samcli.lib.package import utils

kept = Path(sys.argv.pop(1))
make_zip = utils.make_zip_with_lambda_permissions


def make_zip_once(name, folder):
    stored, wanted = kept / Path(name).name, Path(f"{name}.zip")
    if not stored.exists():
        Path(make_zip(str(kept / str(os.getpid())), folder)).replace(stored)
    wanted.symlink_to(stored)
    return str(wanted)


utils.make_zip_with_lambda_permissions = make_zip_once
zlib.Z_DEFAULT_COMPRESSION = zlib.Z_BEST_SPEED
cli(prog_name="sam")
