"""Turns what a user can get wrong into a message and an exit code."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pgomics import errors
from pgomics.text import printable

FAILED, NOT_RUNNING, INTERRUPTED, BROKEN_PIPE = 1, 3, 130, 141
EXIT_CODES: dict[type[errors.PgomicsError], int] = {
    errors.InvalidArgument: 2,
    errors.NotFound: 3,
    errors.InvalidData: 4,
    errors.AlreadyExists: 5,
    errors.LimitExceeded: 6,
    errors.PermissionDenied: 7,
    errors.NotSupported: 8,
    errors.ServerError: 9,
    errors.Conflict: 10,
    errors.Cancelled: 11,
}


@contextmanager
def exit_on_failure(respell: Callable[[str], str] = str) -> Iterator[None]:
    """`respell` rewrites a hint from the words of SQL or Python into those of the command."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        sys.exit(BROKEN_PIPE)
    except errors.PgomicsError as error:
        hint = error.hint and respell(error.hint)
        tell(ERROR=error.message, DETAIL=error.detail, HINT=hint)
        sys.exit(next((c for kind, c in EXIT_CODES.items() if isinstance(error, kind)), FAILED))
    except OSError as error:
        place = f': "{error.filename}"' if error.filename else ""
        tell(ERROR=f"{(error.strerror or str(error)).lower()}{place}")
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def tell(**lines: str | None) -> None:
    """Write labelled lines to standard error, as psql does."""
    for label, text in lines.items():
        if text:
            shown = "\n".join(map(printable, re.split("\n\t?", text)))  # libpq indents with tabs.
            print(f"{label}:  {shown}", file=sys.stderr)
