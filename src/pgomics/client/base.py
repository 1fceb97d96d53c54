"""What the driver's methods are built on. Each topic adds its methods in a class of its own."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from pgomics.client.session import Session
from pgomics.errors import PermissionDenied


class Handle:
    """Something that calls SQL functions: a connection, a dataset or a stored result."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def _implied(self) -> dict[str, Any]:
        """Arguments that this object supplies to any function that takes them."""
        return {}

    def _arguments(self, function: str, given: Mapping[str, Any]) -> dict[str, Any]:
        taken = dict(self._session.signature(function).arguments)
        arguments = {name: value for name, value in self._implied().items() if name in taken}
        arguments |= {name: value for name, value in given.items() if name not in ("self", "into")}
        for name, value in list(arguments.items()):
            if isinstance(value, NamedHandle):
                arguments[name] = value.name
                if key := next((k for k in (f"{name}_owner", "owner") if k in taken), None):
                    arguments[key] = arguments.get(key) or value.owner
                else:
                    value._check_name_suffices(function)
        return arguments

    def _call(self, function: str, given: Mapping[str, Any]) -> pd.DataFrame:
        """Call `omics.<function>`. A method passes `locals()` as its first act.

        If there is an `into` among them, the rows go into that new table.
        """
        return self._session.call(function, self._arguments(function, given), given.get("into"))


class NamedHandle(Handle):
    """Something stored under a name. As an argument of a method, it stands for itself."""

    #: Its table in `omics_store`.
    _kind: ClassVar[str]

    def __init__(self, session: Session, name: str, owner: str | None = None) -> None:
        super().__init__(session)
        self.name = name
        self.owner = owner

    def _check_name_suffices(self, function: str) -> None:
        """A function without `owner` would take the caller's own of that name in its place."""
        query = "SELECT omics_internal.find(%s, %s, owner) FROM unnest(ARRAY[%s, NULL]) AS owner"
        if self._session.sql(query, [self._kind, self.name, self.owner])["find"].nunique() > 1:
            raise PermissionDenied(
                f'omics.{function} cannot take {self._kind} "{self.name}" of role "{self.owner}"',
                detail=f"It would take your own {self._kind} of that name.",
            )


class DatasetBase(NamedHandle):
    _kind = "dataset"

    def _implied(self) -> dict[str, Any]:
        return {"dataset": self}
