"""Paths to bytes: compression, archives and folders. Content decides, never the extension."""

import bz2
import glob
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

import pyarrow as pa

from pgomics.errors import InvalidData, LimitExceeded, NotFound, PgomicsError, nearest_hint
from pgomics.readers.limits import MAX_FILES, check_expansion, check_file_size
from pgomics.readers.matrix import Reading

Kind = Literal["text", "workbook", "parquet", "hdf5", "zip", "tar"]

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_SIGNATURES: dict[bytes, Kind] = {
    rb"PK\x03\x04": "zip",
    rb"PAR1[\x00-\x08\x15]": "parquet",
    rb"\x89HDF\r\n": "hdf5",
    rb"(?s).{257}ustar( {2})?\x00": "tar",
}
_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": ("an .xls or password-protected workbook", "Save it as plain .xlsx."),
    rb"RD[AX][23]\n|X\n\x00\x00": ("an R data file", "Write the matrix from R with write.csv."),
    rb"(?i)\s*<(!doctype html|html)": ("a web page", "Download the file itself."),
}
_EXTENSIONS = re.compile(
    r"(\.(gz|bz2|xz|zst|zip|tar|tgz|txt|tsv|tab|csv|out|counts?|htseq|soft|gct|pcl|cdt|mtx|h5ad"
    r"|xlsx|xlsm|parquet|sf))+$",
    re.IGNORECASE,
)


def label_of(path: Path) -> str:
    return f'"{path.name}"'


def stem_of(path: Path) -> str:
    """A file's name without the extensions of its format and compression."""
    return _EXTENSIONS.sub("", path.name) or path.name


@contextmanager
def library_errors(label: str) -> Iterator[None]:
    """Report a library's failure on a file. Parsers fed damaged bytes raise any class of error."""
    try:
        yield
    except PgomicsError:
        raise
    except MemoryError as error:
        raise LimitExceeded(f"{label} does not fit in memory") from error
    except Exception as error:
        refused_by_system = isinstance(error, OSError) and error.errno is not None
        raise InvalidData(
            f"{label} cannot be read: {str(error).strip() or type(error).__name__}",
            hint=None if refused_by_system else "If it is truncated or damaged, fetch it again.",
        ) from error


class _Unpacked(io.RawIOBase):
    """A decompressor's output, which ends in an error once it outgrows the limit."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._stream = stream
        self._label = label_of(path)
        self._packed_bytes = path.stat().st_size
        self._unpacked_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._unpacked_bytes += len(data)
        check_expansion(self._label, self._packed_bytes, self._unpacked_bytes)
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, decompressed."""
    with library_errors(label_of(path)):
        file = path.open("rb")
    with file:
        start = file.peek(16)
        for signature, decompressor in _DECOMPRESSORS.items():
            if re.match(signature, start):
                with decompressor(file) as stream:
                    yield io.BufferedReader(_Unpacked(stream, path), 1 << 18)
                return
        yield file


def identify(path: Path, reading: Reading) -> tuple[Kind, Path]:
    """A file's kind. All but text need random access, so get a decompressed copy if need be."""
    with library_errors(label_of(path)), open_bytes(path) as stream:
        check_file_size(label_of(path), path.stat().st_size)
        start = stream.read(512)
        for signature, (what, hint) in _UNREAD_FORMATS.items():
            if re.match(signature, start):
                raise InvalidData(f"{label_of(path)} is {what}, which cannot be loaded", hint=hint)
        kind: Kind = next((k for s, k in _SIGNATURES.items() if re.match(s, start)), "text")
        if kind != "text" and not stream.seekable():
            path = _scratch_folder(reading) / path.name
            with path.open("wb") as copy:
                copy.write(start)
                shutil.copyfileobj(stream, copy)
        if kind == "zip":
            with zipfile.ZipFile(path) as archive:
                unpacked_bytes = sum(member.file_size for member in archive.infolist())
                check_expansion(label_of(path), path.stat().st_size, unpacked_bytes)
                if "[Content_Types].xml" in archive.namelist():
                    kind = "workbook"
    return kind, path


def find_files(path: Path, reading: Reading) -> list[Path]:
    """The files that a path stands for: itself, or those of a folder, an archive or a pattern."""
    with library_errors(label_of(path)):
        path = path.expanduser()
        if path.is_fifo():  # readers look at a file's start twice
            with path.open("rb") as pipe:
                path = _scratch_folder(reading) / path.name
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
        if path.is_dir():
            found = _data_files(path, "*")
        elif path.is_file():
            kind, path = identify(path, reading)
            found = _unpack(path, kind, reading) if kind in ("zip", "tar") else [path]
        elif path.exists():
            raise InvalidData(f"{label_of(path)} is neither a file nor a folder")
        elif not (found := sorted(map(Path, glob.glob(str(path))))):
            beside = [other.name for other in _data_files(path.parent, "*")]
            raise NotFound(f'file "{path}" does not exist', hint=nearest_hint(path.name, beside))
    if not found:
        raise InvalidData(f"{label_of(path)} holds no files")
    return found


def _data_files(folder: Path, pattern: str) -> list[Path]:
    """Without hidden files, and the summaries that featureCounts writes beside its tables."""
    return sorted(
        path
        for path in folder.glob(pattern)
        if not path.name.startswith(".") and path.suffix != ".summary" and path.is_file()
    )


def _unpack(path: Path, kind: Kind, reading: Reading) -> list[Path]:
    folder = _scratch_folder(reading) / stem_of(path).strip(".")
    unpacked_bytes = 0
    for count, (name, size, content) in enumerate(_members(path, kind)):
        if count == MAX_FILES:
            raise LimitExceeded(f"{label_of(path)} holds more than {MAX_FILES:,} files")
        unpacked_bytes += size
        check_expansion(label_of(path), path.stat().st_size, unpacked_bytes)
        target = folder.joinpath(*(p for p in PurePosixPath(name).parts if p.strip("./")))
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("xb") as copy:
            shutil.copyfileobj(content, copy)
    return _data_files(folder, "**/*")


def _members(path: Path, kind: Kind) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of an archive's regular files."""
    if kind == "zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(path, "r:") as tarred:
        for member in tarred:
            if member.isfile() and (content := tarred.extractfile(member)):
                yield member.name, member.size, content
        # tarfile takes a cut between two members for the end, which is in fact a block of zeros.
        if path.stat().st_size < tarred.offset + tarfile.BLOCKSIZE:
            raise EOFError("the archive has no end mark")


def _scratch_folder(reading: Reading) -> Path:
    return Path(reading.resources.enter_context(tempfile.TemporaryDirectory(prefix="pgomics-")))
