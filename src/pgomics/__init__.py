"""Gene-expression analytics inside PostgreSQL. Start with `pgomics.connect()`."""

import importlib
from typing import TYPE_CHECKING, Any

from pgomics.errors import (
    AlreadyExists,
    Cancelled,
    Conflict,
    InvalidArgument,
    InvalidData,
    LimitExceeded,
    NotFound,
    NotSupported,
    PermissionDenied,
    PgomicsError,
    ServerError,
)

if TYPE_CHECKING:
    from pgomics.client.connection import Connection, connect
    from pgomics.client.dataset import Dataset

__version__ = "0.1.0"
__all__ = [
    "AlreadyExists",
    "Cancelled",
    "Conflict",
    "Connection",
    "Dataset",
    "InvalidArgument",
    "InvalidData",
    "LimitExceeded",
    "NotFound",
    "NotSupported",
    "PermissionDenied",
    "PgomicsError",
    "ServerError",
    "connect",
]


def __getattr__(name: str) -> Any:
    # The backend and `pgomics --help` import this package too, and must not pay for the driver.
    if name in __all__:
        return getattr(importlib.import_module("pgomics.client.connection"), name)
    raise AttributeError(f"module 'pgomics' has no attribute {name!r}")
