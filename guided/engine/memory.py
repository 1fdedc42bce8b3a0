"""The pages behind an arena."""

import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from guided.engine.arena import MAX_TERMS, Arena
from guided.engine.jit import dtype_of


def new_arena(*, huge_pages: bool) -> tuple[Any, int]:
    """An empty record that a fork does not share, and its address."""
    dtype = dtype_of(Arena)
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    memory = mmap.mmap(-1, dtype.itemsize, **private)
    if huge_pages:
        with suppress(AttributeError, OSError):  # only Linux has them
            memory.madvise(mmap.MADV_HUGEPAGE)
    records = np.frombuffer(memory, dtype)
    return records[0], records.ctypes.data


def touch_tables(arena: Any) -> None:
    """Takes now the page faults that the first generation would, which cost as much as its masks.
    The tables must still be empty."""
    tables = [arena[name][: arena["term_limit"]] for name in ("terms", "notes", "met", "reached")]
    tables.append(arena["buckets"][: len(arena["buckets"]) * arena["term_limit"] // MAX_TERMS])
    tables.append(arena["pool"][arena["pool_used"] : arena["pool_limit"]])
    tables += [arena["memo"], arena["hits"][: arena["index_nodes"]]]
    tables.append(arena["nodes"][arena["index_nodes"] :][: arena["index_nodes"] // 8])
    for table in tables:
        table.view(np.uint8)[:: mmap.PAGESIZE] = 0
