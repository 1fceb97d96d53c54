"""A text file as numbered lines, singly or in large chunks."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from pgomics.errors import InvalidData, LimitExceeded
from pgomics.readers.files import label_of, library_errors, open_bytes
from pgomics.readers.limits import MAX_LINE_LENGTH
from pgomics.readers.matrix import Reading

_READ_AHEAD = 1 << 16
_ENCODING_HINT = (
    "Pass its encoding: encoding='utf-16' for a spreadsheet's \"Unicode text\", "
    "encoding='cp1252' for its plain CSV."
)


class Lines:
    """Every line end reads as a line feed. `number` is that of the last line taken."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.label = label_of(path)
        self.number = 0
        self.last_is_unended = False
        self._encoding = reading.options.encoding
        content = reading.resources.enter_context(open_bytes(path))
        self._stream = reading.resources.enter_context(io.TextIOWrapper(content, self._encoding))
        self._text = ""
        self._offset = 0
        self._text = self._read(_READ_AHEAD).removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not (line := self.peek(1)):
            raise StopIteration
        self._offset += len(line)
        self.number += 1
        return line

    def peek(self, size: int, end_mark: str | None = None) -> str:
        """The next whole lines, about `size` characters, but none from `end_mark` on."""
        ahead = len(self._text) - self._offset
        if ahead < size:
            self._text = self._text[self._offset :] + self._read(max(size - ahead, _READ_AHEAD))
            self._offset = 0
        end = self._text.find("\n", self._offset + size - 1) + 1 or len(self._text)
        chunk = self._text[self._offset : end]
        if end_mark is None or end_mark[0] not in chunk:
            return chunk
        mark = re.search(f'\n[" ]*{re.escape(end_mark)}', f"\n{chunk}", re.IGNORECASE)
        return chunk[: mark.start()] if mark else chunk

    def skip(self, chunk: str) -> None:
        """Take the lines that `peek` has just shown."""
        self._offset += len(chunk)
        self.number += chunk.count("\n")

    def truncated(self, expected: str) -> InvalidData:
        return InvalidData(
            f"{self.label} ends at line {self.number}, before {expected}",
            detail="The file is truncated.",
            hint="Fetch it again.",
        )

    def _read(self, size: int) -> str:
        with library_errors(self.label):
            try:
                text = self._stream.read(size)
                rest = "" if text.endswith("\n") else self._stream.readline(MAX_LINE_LENGTH)
            except UnicodeError as error:
                raise InvalidData(
                    f"{self.label} is not {self._encoding} text",
                    detail=f"{error}.",
                    hint=_ENCODING_HINT,
                ) from None
        text += rest
        if (position := text.find("\0")) >= 0:
            before = self._text.count("\n", self._offset) + text.count("\n", 0, position)
            raise InvalidData(
                f"line {self.number + before + 1} of {self.label} holds a NUL character",
                detail="PostgreSQL cannot store it. The file may be binary, or in UTF-16.",
                hint=_ENCODING_HINT,
            )
        if len(rest) == MAX_LINE_LENGTH:
            raise LimitExceeded(f"{self.label} has a line of over {MAX_LINE_LENGTH:,} characters")
        if text and not text.endswith("\n"):
            self.last_is_unended = True
            return text + "\n"
        return text
