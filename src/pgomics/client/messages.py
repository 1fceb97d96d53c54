"""Notices and progress, on their way from an operation to the user."""

import json
import logging
from collections.abc import Callable

import psycopg

from pgomics.operations.database import PROGRESS_SQLSTATE

NoticeHandler = Callable[[str, str | None], None]
ProgressHandler = Callable[[str, int, int], None]


def log_notice(message: str, hint: str | None) -> None:
    logging.getLogger("pgomics").warning(
        "NOTICE:  %s%s", message, f"\nHINT:  {hint}" if hint else ""
    )


class Messages:
    def __init__(self) -> None:
        self.on_notice: NoticeHandler = log_notice
        self.on_progress: ProgressHandler | None = None

    def notice(self, message: str, hint: str | None = None) -> None:
        self.on_notice(message, hint)

    def progress(self, step: str, done: int, total: int) -> None:
        if self.on_progress:
            self.on_progress(step, done, total)

    def receive(self, diagnosis: psycopg.errors.Diagnostic) -> None:
        message = diagnosis.message_primary or ""
        if diagnosis.sqlstate == PROGRESS_SQLSTATE:
            self.progress(message, *json.loads(diagnosis.message_detail or ""))
        else:
            self.notice(message, diagnosis.message_hint)
