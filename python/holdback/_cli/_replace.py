"""Writes a file so that its readers see all of the old one or all of the new."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def check_replaceable(path: str) -> None:
    """Raises the `OSError` that `replace` would, before the work that leads up to it."""
    with _folder_beside(os.path.realpath(path)):
        pass


def replace(path: str, content: bytes) -> None:
    """A link is followed. A file that is there keeps its mode, and its owner where it can."""
    target = os.path.realpath(path)
    # In a folder of its own, the new file can have ordinary permissions and still be private.
    with _folder_beside(target) as folder:
        written = os.path.join(folder, "new")
        with open(written, "xb") as file:
            file.write(content)
            file.flush()
            with suppress(FileNotFoundError):
                _copy_access(os.stat(target), written)
            os.fsync(file.fileno())
        os.replace(written, target)


@contextmanager
def _folder_beside(path: str) -> Iterator[str]:
    try:
        with tempfile.TemporaryDirectory(prefix=".holdback-", dir=os.path.dirname(path)) as folder:
            yield folder
    except OSError as error:
        error.filename = None  # a temporary name would only puzzle
        raise


def _copy_access(old: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    os.chmod(path, stat.S_IMODE(old.st_mode))
