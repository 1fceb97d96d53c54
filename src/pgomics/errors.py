"""The errors pgomics raises. Each has a SQLSTATE, so it crosses SQL and comes back as itself."""

from collections.abc import Iterable


class PgomicsError(Exception):
    """The message gives the cause, `detail` the consequence and `hint` the way out."""

    sqlstate = "38000"

    def __init__(self, message: str, *, detail: str | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail
        self.hint = hint

    def __str__(self) -> str:
        notes = {"DETAIL": self.detail, "HINT": self.hint}
        return "\n".join([self.message, *(f"{k}:  {text}" for k, text in notes.items() if text)])


class InvalidArgument(PgomicsError):
    """An argument is out of range, or contradicts another."""

    sqlstate = "22023"


class InvalidData(PgomicsError):
    """A file, a source table or a matrix cannot be used as it is."""

    sqlstate = "22000"


class NotFound(PgomicsError):
    """A name is unknown, or names something that the caller may not see."""

    sqlstate = "42704"


class AlreadyExists(PgomicsError):
    """A name is taken."""

    sqlstate = "42710"


class PermissionDenied(PgomicsError):
    """The role lacks a privilege."""

    sqlstate = "42501"


class LimitExceeded(PgomicsError):
    """The request is past a stated limit."""

    sqlstate = "54000"


class NotSupported(PgomicsError):
    """This server, transaction or engine cannot do what was asked."""

    sqlstate = "0A000"


class Conflict(PgomicsError):
    """Another transaction changed the same data; running the call again will do."""

    sqlstate = "40001"


class Cancelled(PgomicsError):
    """The call was cancelled or timed out."""

    sqlstate = "57014"


class ServerError(PgomicsError):
    """The server cannot be started, reached or installed into."""

    sqlstate = "55000"


def nearest_hint(name: str, valid: Iterable[str]) -> str | None:
    """A hint with the valid names most like `name`, or with all of them if they are few."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in valid}
    if 0 < len(by_folded) <= 8:
        return f"Choose one of {quoted_list(by_folded.values(), most=8)}."
    nearest = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded)]
    return f"The nearest names are {quoted_list(nearest)}." if nearest else None


def quoted_list(names: Iterable[str], most: int = 5) -> str:
    """The first few names for a message, with a count of the rest."""
    listed = list(names)
    shown = ", ".join(f'"{name}"' for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def error_from_sqlstate(
    sqlstate: str, message: str, detail: str | None, hint: str | None
) -> PgomicsError:
    """The error of our class for what the server raised. It keeps the server's SQLSTATE."""
    exact = {kind.sqlstate: kind for kind in PgomicsError.__subclasses__()}
    kind = exact.get(sqlstate) or _KINDS.get(sqlstate) or _KINDS.get(sqlstate[:2], PgomicsError)
    error = kind(message, detail=detail, hint=hint)
    error.sqlstate = sqlstate
    return error


_KINDS: dict[str, type[PgomicsError]] = {
    "08": ServerError,
    "22": InvalidData,
    "25006": NotSupported,
    "28": PermissionDenied,
    "3F000": NotFound,
    "40": Conflict,
    "42703": NotFound,
    "42883": NotFound,
    "42P01": NotFound,
    "42P07": AlreadyExists,
    "53": LimitExceeded,
    "54": LimitExceeded,
    "57": ServerError,
}
