"""What the driver's methods are built on. Each topic adds its methods in a class of its own."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pgomics.client.session import Session


class Handle:
    """Something that calls SQL functions: a connection, a dataset or a stored result."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def _implied(self) -> dict[str, Any]:
        """Arguments that this object supplies to any function that takes them."""
        return {}

    def _arguments(self, function: str, given: Mapping[str, Any]) -> dict[str, Any]:
        taken = dict(self._session.signature(function).arguments)
        implied = {name: value for name, value in self._implied().items() if name in taken}
        named = {
            name: value.name if isinstance(value, NamedHandle) else value
            for name, value in given.items()
            if name not in ("self", "into")
        }
        return implied | named

    def _call(self, function: str, given: Mapping[str, Any]) -> pd.DataFrame:
        """Call `omics.<function>`. A method passes `locals()` as its first act.

        If there is an `into` among them, the rows go into that new table.
        """
        return self._session.call(function, self._arguments(function, given), given.get("into"))


class NamedHandle(Handle):
    """Something stored under a name. As an argument of a method, it stands for that name."""

    def __init__(self, session: Session, name: str, owner: str | None = None) -> None:
        super().__init__(session)
        self.name = name
        self.owner = owner


class DatasetBase(NamedHandle):
    def _implied(self) -> dict[str, Any]:
        return {"dataset": self.name, "owner": self.owner}
