"""Writes a file so that a failure leaves no half of it, and spares the one that was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pgomics.errors import InvalidArgument


def check_destination(path: Path) -> None:
    """Called before the work, so that a slip in a path does not waste it."""
    if path.is_dir():
        raise InvalidArgument(f'cannot write "{path}": it is a folder')
    if not path.parent.is_dir():
        raise InvalidArgument(f'cannot write "{path}": there is no folder "{path.parent}"')


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    is_descriptor = path.is_symlink() and path.absolute().parts[1] in ("dev", "proc")
    if is_descriptor or (path.exists() and not path.is_file()):  # Such as /dev/stdout, or a pipe.
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))  # A link stays one.
    draft = target.with_name(f".pgomics-{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
