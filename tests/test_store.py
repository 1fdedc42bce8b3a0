import multiprocessing
import os
import pickle
import random
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import diskcache
import numpy as np
import pytest

from guided import store

ARRAYS = {"mask": np.arange(3000, dtype=np.int32).reshape(3, -1), "none": np.zeros(0, np.uint8)}


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "store" / "cache.db"


def holds(key):
    """False for a miss. Wrong arrays fail the test."""
    if (arrays := store.load(key)) is None:
        return False
    assert arrays.keys() == ARRAYS.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
    return True


def execute(database, statement, *arguments):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement, arguments)


def python(script, *arguments):
    prelude = "import os, sys, numpy as np; from guided import store\n"
    command = [sys.executable, "-c", prelude + script, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate(timeout=120)[0].strip()


def test_save_list_remove_and_clear(database):
    assert (store.load("a"), store.entries()) == (None, [])
    assert store.save("a", ARRAYS, {"tokens": 3}) and store.save("b", ARRAYS, {})
    assert holds("a") and store.load("a")["mask"].flags.writeable
    first, second = store.entries()
    assert (first.key, first.description, first.intact) == ("a", {"tokens": 3}, True)
    assert second.size > 12_000
    assert store.remove("a") and not holds("a") and holds("b")
    assert store.clear() and store.entries() == []


def test_the_folders_are_private(database):
    store.save("a", ARRAYS, {})
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in database.parents[:2]] == [0o700] * 2
    database.parent.chmod(0o777)
    assert not holds("a") and not store.save("a", ARRAYS, {})


def test_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("GUIDED_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert store.cache_folder().is_relative_to(tmp_path) and store.cache_folder().is_dir()


def test_the_oldest_entries_make_room(database, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 200_000)
    for number in range(40):
        assert store.save(str(number), ARRAYS, {})
    kept = [int(entry.key) for entry in store.entries()]
    assert len(kept) > 5 and kept == list(range(40))[-len(kept) :]
    assert database.stat().st_size <= 200_000
    assert not store.save("huge", {"x": np.zeros(200_000, np.uint8)}, {}) and holds("39")


def test_an_older_or_misplaced_entry_is_a_miss(database, monkeypatch):
    store.save("a", ARRAYS, {})
    store.save("b", ARRAYS, {})
    execute(database, "UPDATE Cache SET key = 'c' WHERE key = 'b'")
    assert not holds("c")
    monkeypatch.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
    assert not holds("a") and [entry.intact for entry in store.entries()] == [False, False]


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_rows_are_neither_unpickled_nor_followed(database, tmp_path, monkeypatch):
    trap, bystander = tmp_path / "unpickled", tmp_path / "bystander"
    bystander.write_bytes(pickle.dumps(Touch(trap)))
    store.save("file", ARRAYS, {})
    execute(database, "UPDATE Cache SET mode = 4, value = NULL, filename = ?", str(bystander))
    with diskcache.Cache(database.parent) as cache:
        cache["value"] = cache[Touch(trap)] = Touch(trap)
        cache[7] = 7
    assert not holds("file") and not holds("value")
    assert [entry.intact for entry in store.entries()] == [False] * 4
    assert store.save("file", ARRAYS, {}) and holds("file")
    assert all(store.remove(entry.key) for entry in store.entries())
    assert store.entries() == []
    assert store.save("value", ARRAYS, {}) and holds("value")
    assert bystander.exists() and not trap.exists()


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE Cache",
        "ALTER TABLE Cache RENAME COLUMN value TO other",
        "UPDATE Cache SET value = substr(value, 1, 500)",
        "INSERT INTO Settings VALUES ('disk_nonsense', 1)",
        "UPDATE Settings SET value = 'many' WHERE key = 'size'",
    ],
)
def test_a_changed_database_is_mended(database, statement):
    store.save("a", ARRAYS, {})
    execute(database, statement)
    holds("a")
    assert store.save("a", ARRAYS, {}) and holds("a")


def test_a_truncated_database_is_reported_until_it_is_mended(database):
    assert store.is_readable()
    store.save("a", ARRAYS, {})
    database.write_bytes(database.read_bytes()[:5000])
    assert not store.is_readable()
    assert store.save("a", ARRAYS, {}) and store.is_readable()


def test_damage_anywhere_is_a_miss_and_is_mended(database):
    generator = random.Random(0)
    store.save("a", ARRAYS, {})
    whole, misses = database.read_bytes(), 0
    for _ in range(int(os.environ.get("GUIDED_FUZZ_ROUNDS", "150"))):
        page = generator.randrange(0, len(whole), 4096)
        at = page + generator.choice([generator.randrange(110), generator.randrange(4096)])
        noise = generator.randbytes(generator.choice([1, 4, 300]))
        store.clear()
        database.write_bytes(whole[:at] + generator.choice([b"", noise + whole[at + len(noise) :]]))
        misses += not holds("a")
        store.entries()
        assert store.save("a", ARRAYS, {}) and holds("a")
    assert misses > 20


def test_processes_that_start_together():
    script = """
for key in (sys.argv[1], "shared"):
    print(store.save(key, {"x": np.arange(50_000)}, {}), store.load(key)["x"].sum())"""
    processes = [python(script, str(number)) for number in range(4)]
    assert {*map(output, processes)} == {"True 1249975000\nTrue 1249975000"}
    assert [entry.intact for entry in store.entries()] == [True] * 5


def test_a_process_killed_in_mid_write(database):
    store.save("a", ARRAYS, {})
    script = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # dies when the database outgrows the limit
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
store.save("a", {"x": np.ones(10**6)}, {})"""
    process = python(script)
    output(process)
    assert process.returncode == -signal.SIGXFSZ
    assert database.with_name("cache.db-journal").exists()
    assert holds("a") and store.save("b", ARRAYS, {}) and holds("b")


def test_a_full_disk():
    store.save("a", ARRAYS, {})
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
print(store.save("b", {"x": np.ones(10**6)}, {}), store.load("b"))"""
    assert output(python(script)) == "False None"
    assert holds("a")


def test_a_read_only_store_is_still_read(database, monkeypatch):
    # Root ignores permissions, so the reader is another user, who must be able to reach the folder.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("GUIDED_CACHE_DIR", folder)
        store.save("a", ARRAYS, {})
        for path in [*Path(folder).rglob("*"), Path(folder)]:
            path.chmod(0o555)
        script = """
import diskcache
if os.geteuid() == 0:
    os.seteuid(65534)
print(store.load("a")["mask"].sum(), store.save("b", {}, {}), store.remove("a"), store.clear())"""
        assert output(python(script)) == "4498500 False False False"


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert (store.save("a", ARRAYS, {}), store.load("a"), store.entries()) == (False, None, [])


def test_a_stuck_writer_is_not_waited_for(database, monkeypatch):
    monkeypatch.setattr(store, "_WAIT_SECONDS", 0.01)
    store.save("a", ARRAYS, {})
    with closing(sqlite3.connect(database)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert not store.save("b", ARRAYS, {}) and not holds("a")
    assert holds("a")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_while_threads_write():
    def child():
        sys.exit(not (store.save("child", ARRAYS, {}) and holds("child")))

    def keep_writing():
        while not done.wait(0.02):
            store.save("thread", ARRAYS, {})

    done = threading.Event()
    store.save("thread", ARRAYS, {})
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(keep_writing) for _ in range(2)]
        children = [multiprocessing.get_context("fork").Process(target=child) for _ in range(6)]
        for process in children:
            process.start()
            process.join(60)
        done.set()
    assert [process.exitcode for process in children] == [0] * 6
    assert [writer.result() for writer in writers] == [None] * 2 and holds("thread")
