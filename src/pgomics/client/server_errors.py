"""Turns psycopg's errors into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from pgomics.errors import InvalidArgument, ServerError, error_from_sqlstate


@contextmanager
def our_errors() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:  # Such as an argument typed in another encoding.
        raise InvalidArgument(f"{error.object[:80]!r} is not valid text") from None
    except psycopg.Error as error:
        if error.sqlstate:
            diagnosis = error.diag
            raise error_from_sqlstate(
                error.sqlstate,
                diagnosis.message_primary or str(error),
                diagnosis.message_detail,
                diagnosis.message_hint,
            ) from None
        if isinstance(error, psycopg.OperationalError):
            raise ServerError(
                " ".join(str(error).split()), hint="Check the URL, and that the server is running."
            ) from None
        raise InvalidArgument(str(error).strip()) from None
