"""Arrays kept on disk between processes.

The store is disposable: whatever is missing, damaged, foreign or out of reach is a miss, and a
failure to write is no error. Nothing is pickled. An entry is a checksum, a line of JSON, and its
arrays in NumPy's format.
"""

import hashlib
import io
import json
import os
import sqlite3
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
MAX_BYTES = 512 * 2**20

Arrays = dict[str, NDArray[Any]]
Description = dict[str, str | int]

_DATABASE = "cache.db"  # diskcache's name for it
_CHECKSUM_BYTES = 32
_WAIT_SECONDS = 5
# SQLite's faults that lie in the surroundings, so that a new database would not cure them.
_OUT_OF_REACH = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_LOCKED}
# A full disk gives these, and so can damage.
_OUT_OF_ROOM = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}

# No connection outlives a call, and a fork waits for the call: SQLite's locks do not survive one.
_in_use = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_use.acquire, after_in_parent=_in_use.release, after_in_child=_in_use.release
    )


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    description: Description
    size: int
    """Bytes on disk."""
    intact: bool


def cache_folder() -> Path:
    """`GUIDED_CACHE_DIR`, else the user's cache folder. It is made, private, where it can be."""
    if chosen := os.environ.get("GUIDED_CACHE_DIR"):
        folder = Path(os.path.expanduser(chosen)).absolute()
    else:
        from platformdirs import user_cache_path

        folder = user_cache_path("guided")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private_folder(name: str, parent: Path | None = None) -> Path | None:
    """A folder, by default in the cache, that no other user can write to; None if there is none."""
    folder = (parent or cache_folder()) / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    if os.name == "posix" and (
        not stat.S_ISDIR(status.st_mode)
        or status.st_uid not in (0, os.geteuid())
        or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    ):
        return None
    return folder


def load(key: str) -> Arrays | None:
    for _, value in _rows("WHERE key = ? AND raw = 1", key):
        if (header := _header(key, value)) is not None:
            stream = io.BytesIO(value)
            stream.seek(value.index(b"\n", _CHECKSUM_BYTES) + 1)
            with suppress(EOFError, ValueError, MemoryError):
                return {name: np.load(stream, allow_pickle=False) for name in header["arrays"]}
    return None


def save(key: str, arrays: Mapping[str, NDArray[Any]], description: Description) -> bool:
    """Whether the entry was stored. The oldest entries make room for it."""
    stream = io.BytesIO()
    stream.write(json.dumps({"description": description, "arrays": list(arrays)}).encode() + b"\n")
    for array in arrays.values():
        np.save(stream, array, allow_pickle=False)
    body = stream.getvalue()
    if len(body) > MAX_BYTES // 2:
        return False

    def write(cache: Any) -> None:
        value = _checksum(key, body) + body
        with cache.transact():
            cache.set(key, value)
            if cache.get(key) != value:
                raise sqlite3.DatabaseError("a damaged index hides the entry")
        while cache.volume() > MAX_BYTES and len(cache) > 1:
            cache.delete(next(iter(cache)))

    return _change(write)


def has_layout(arrays: Arrays, layout: Mapping[str, tuple[str, tuple[int, ...]]]) -> bool:
    """Whether these are exactly the named arrays, each of its dtype and shape."""
    return {name: (str(array.dtype), array.shape) for name, array in arrays.items()} == layout


def entries() -> list[Entry]:
    """Every entry, oldest first."""
    found = []
    for key, value in _rows("ORDER BY rowid"):
        header = _header(key, value)
        description = header["description"] if header else {}
        found.append(Entry(key, description, len(value), intact=header is not None))
    return found


def is_readable() -> bool:
    """False if there is a database, but its own structure is damaged or foreign."""
    folder = private_folder("store")
    if folder is None or not (folder / _DATABASE).exists():
        return True
    try:
        with _connection(folder, "rw") as connection:
            connection.execute("SELECT key, raw, value FROM Cache LIMIT 0")
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
        return bool(_codes(error) & (_OUT_OF_REACH | _OUT_OF_ROOM))


def remove(key: str) -> bool:
    """Whether the entry is now gone."""
    if _rows("WHERE typeof(key) != 'text' LIMIT 1"):
        return clear()  # another program has written here, under keys that cannot be named
    return _change(lambda cache: cache.delete(key))


def clear() -> bool:
    """Whether the store is now empty."""
    if (folder := private_folder("store")) is None:
        return False
    try:
        with _in_use:
            for name in (_DATABASE, f"{_DATABASE}-journal"):
                (folder / name).unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(json.dumps([FORMAT_VERSION, key]).encode())
    digest.update(body)
    return digest.digest()


def _header(key: str, value: bytes) -> dict[str, Any] | None:
    """None unless this version wrote the value, whole, under this key."""
    if value[:_CHECKSUM_BYTES] != _checksum(key, memoryview(value)[_CHECKSUM_BYTES:]):
        return None
    header: dict[str, Any] = json.loads(
        value[_CHECKSUM_BYTES : value.index(b"\n", _CHECKSUM_BYTES)]
    )
    return header


@contextmanager
def _connection(folder: Path, mode: str) -> Iterator[sqlite3.Connection]:
    address = f"{(folder / _DATABASE).as_uri()}?mode={mode}"
    with _in_use, closing(sqlite3.connect(address, _WAIT_SECONDS, uri=True)) as connection:
        yield connection


def _rows(clause: str, *arguments: str) -> list[tuple[str, bytes]]:
    """Reads diskcache's table directly: diskcache writes on opening, which an image may forbid."""
    if (folder := private_folder("store")) is None:
        return []
    query = f"SELECT CAST(key AS BLOB), CAST(value AS BLOB) FROM Cache {clause}"
    try:
        with _connection(folder, "rw") as connection:  # "rw" opens a protected file for reading
            rows = connection.execute(query, arguments).fetchall()
    except (sqlite3.Error, UnicodeDecodeError, MemoryError):
        return []
    return [((key or b"").decode(errors="replace"), value or b"") for key, value in rows]


def _change(action: Callable[[Any], object]) -> bool:
    """Runs `action` on the cache, starting afresh if the database is damaged."""
    if (folder := private_folder("store")) is None:
        return False
    for may_start_afresh in (True, False):
        try:
            # Gives up on a stuck writer here; diskcache would wait for a minute.
            with _connection(folder, "rwc") as connection:
                connection.execute("BEGIN IMMEDIATE")
            with _in_use, _open_cache(folder) as cache:
                action(cache)
            return True
        except Exception as error:  # diskcache trusts its tables, so damage raises anything
            if not (may_start_afresh and _is_damage(error) and clear()):
                break
    return False


def _is_damage(error: Exception) -> bool:
    codes = _codes(error)
    return not is_readable() if codes & _OUT_OF_ROOM else not codes & _OUT_OF_REACH


def _codes(error: Exception) -> set[int]:
    """SQLite's primary result codes. diskcache raises its own error while handling SQLite's."""
    return {getattr(fault, "sqlite_errorcode", 0) & 0xFF for fault in (error, error.__context__)}


def _open_cache(folder: Path) -> Any:
    import diskcache

    class BytesOnly(diskcache.Disk):  # type: ignore[misc]
        """Keeps values inside the database, and follows no row's word on pickles or paths."""

        def get(self, key: object, raw: bool) -> object:
            if not raw:
                raise ValueError("a pickled key")
            return key

        def store(self, value: bytes, read: bool, key: object = None) -> tuple[object, ...]:
            return 0, diskcache.core.MODE_RAW, None, value

        def fetch(self, mode: int, filename: str, value: object, read: bool) -> object:
            return value

        def remove(self, file_path: str) -> None:
            pass

    return diskcache.Cache(
        str(folder),
        timeout=_WAIT_SECONDS,
        disk=BytesOnly,
        eviction_policy="none",  # its own culls ten entries at a time, the newest included
        sqlite_journal_mode="delete",  # WAL cannot be read from a read-only folder, nor over NFS
        sqlite_synchronous=0,  # a power cut can only cause damage, and damage is a miss
        sqlite_mmap_size=0,  # a mapped file that is cut short kills the process
    )
