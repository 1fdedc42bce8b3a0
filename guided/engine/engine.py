"""The Python side of an arena: its memory, its generations, and building fragments in it."""

import itertools
import weakref
from collections.abc import Callable, MutableMapping
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from guided.engine import calls, jit
from guided.engine.arena import (
    MAX_DEPTH,
    MAX_STOP_TOKENS,
    MAX_TERMS,
    POOL_WORDS,
    ArenaFull,
    Context,
    OutOfWork,
    Stale,
    TooDeep,
)
from guided.engine.memory import new_arena, touch_tables
from guided.engine.stored_index import WORTH_STORING, open_index
from guided.errors import LimitError, UsageError, VocabularyError
from guided.limits import Limits
from guided.terms.program import Fragment, Program, TokenName
from guided.vocabulary import Vocabulary

Result = TypeVar("Result")

_TRIES_WHEN_FULL = 3  # the first follows a full arena, and another thread may fill the second
_FIRST_TERMS = MAX_TERMS // 4
"""Reusing a small arena is quicker than filling a large one, unless much has to be redone."""
STEPS_IN_A_BUILD = 500
_WORTH_GROWING = 3 * STEPS_IN_A_BUILD
_NO_ROOM = np.empty(0, np.int64)


class Settings(NamedTuple):
    """A `Context` record. Kernels take its address, so whoever uses that must keep this too."""

    address: int
    record: Any


class Engine:
    """One arena. Vocabularies with the same bytes share it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        jit.load()
        is_large = len(vocabulary) >= WORTH_STORING
        self.arena, self.address = new_arena(huge_pages=is_large)
        self.arena["pool_limit"] = POOL_WORDS
        open_index(self.arena, self.address, vocabulary)
        self.most_terms = MAX_TERMS
        self.make_room_for(_FIRST_TERMS)
        if is_large:
            touch_tables(self.arena)
        self.redone = 0
        """Roughly, the steps that this generation has spent on what an earlier one had."""
        self.generation = calls.new_generation(self.address, 0)
        self.imported: dict[str, int] = {}
        """By a constraint's digest: the generation that has its stored masks."""
        self.advance = jit.unchecked(calls.advance)
        self.mask_words = int(self.arena["mask_words"])
        self.settings = lru_cache(maxsize=64)(_settings_for(self.address))

    def attempt(self, action: Callable[[], Result], limits: Limits, limit_name: str) -> Result:
        """Runs an action that fetches its own handles, through any change of generation."""
        tries = 0
        while True:
            generation = self.generation
            try:
                return action()
            except Stale:
                self.generation = int(self.arena["generation"])
            except ArenaFull:
                can_grow = self.arena["term_limit"] < self.most_terms
                if can_grow and (tries or self.redone > _WORTH_GROWING):
                    self.make_room_for(self.most_terms)
                else:
                    self.renew(generation)
                tries += 1
                if tries == _TRIES_WHEN_FULL:
                    raise LimitError(
                        f"the constraint and its output outgrow the engine's arena of "
                        f"{MAX_TERMS:,} terms; simplify the constraint"
                    ) from None
            except OutOfWork:
                raise limits.exceeded(limit_name) from None
            except TooDeep:
                raise LimitError(
                    f"the constraint passes the engine's depth of {MAX_DEPTH:,} parts that can "
                    "start at one place; use a counted repeat, or nest less"
                ) from None

    def make_room_for(self, terms: int) -> None:
        self.arena["term_limit"] = terms
        words = self.arena["index_words"] + terms * (POOL_WORDS // MAX_TERMS)
        self.arena["pool_limit"] = min(words, POOL_WORDS)

    def renew(self, generation: int) -> None:
        """Ends that generation, unless another thread already has."""
        self.generation, self.redone = calls.new_generation(self.address, generation), 0

    def is_current(self, handle: int) -> bool:
        return handle >> calls.GENERATION_SHIFT == self.generation


def _settings_for(arena_address: int) -> Callable[[int, tuple[int, ...]], Settings]:
    def make(work: int, stop_tokens: tuple[int, ...]) -> Settings:
        if len(stop_tokens) > MAX_STOP_TOKENS:
            raise UsageError(f"give at most {MAX_STOP_TOKENS} stop tokens")
        record = np.zeros(1, jit.dtype_of(Context))
        record["arena"], record["work"] = arena_address, work
        record["stop_count"] = len(stop_tokens)
        record["stops"][0, : len(stop_tokens)] = stop_tokens
        return Settings(record.ctypes.data, record)

    return make


class Binding:
    """An engine, as one vocabulary uses it: that vocabulary names the control tokens."""

    _serials = itertools.count()
    _engines: ClassVar[MutableMapping[str, Engine]] = weakref.WeakValueDictionary()
    _known: ClassVar[MutableMapping[Vocabulary, "Binding"]] = weakref.WeakKeyDictionary()

    def __init__(self, vocabulary: Vocabulary) -> None:
        engine = self._engines.get(vocabulary.fingerprint) or Engine(vocabulary)
        self.engine = self._engines.setdefault(vocabulary.fingerprint, engine)
        self._vocabulary = weakref.proxy(vocabulary)
        self._serial = next(self._serials)

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Binding":
        return cls._known.get(vocabulary) or cls._known.setdefault(vocabulary, cls(vocabulary))

    def build(self, fragment: Fragment, context: int, work: int) -> tuple[int, int]:
        """The fragment's handle, and the work left."""
        serial, generation = self._serial, self.engine.generation
        handle = fragment.built.get(serial, 0)
        if handle >> calls.GENERATION_SHIFT == generation:
            return handle, work
        parts = [part.built.get(serial, 0) for part in fragment.parts]
        oldest = generation << calls.GENERATION_SHIFT
        for at in [at for at, handle in enumerate(parts) if handle < oldest]:
            part = fragment.parts[at]
            if isinstance(part, TokenName):
                parts[at], work = self._control(part, context, work)
            else:
                parts[at], work = self.build(part, context, work)
        code, text = np.frombuffer(fragment.code, np.int32), np.frombuffer(fragment.data, np.uint8)
        handle, work = calls.build(
            context, work, code, text, fragment.root, np.array(parts, np.int64)
        )
        fragment.built[serial] = handle
        return handle, work

    def _control(self, part: TokenName, context: int, work: int) -> tuple[int, int]:
        vocabulary, name = self._vocabulary, part.name_or_id
        token = vocabulary.control_id(name) if isinstance(name, str) else name
        if token is not None and 0 <= token < len(vocabulary):
            if vocabulary.offsets[token] == vocabulary.offsets[token + 1]:
                return ~token, work
        elif isinstance(name, str) and part.or_text:
            program = Program()
            return self.build(program.finish(program.literal(name.encode())), context, work)
        raise VocabularyError(
            f"{name!r} is not a control token of this vocabulary; "
            "`guided vocab show` lists them, and Exactly(...) matches plain text"
        )


def listed(call: Callable[..., int], *arguments: int) -> list[int] | None:
    """What a kernel writes to its last argument, or None if it returns -1."""
    out = _NO_ROOM
    while (count := call(*arguments, out)) > len(out):
        out = np.empty(count, np.int64)
    return None if count < 0 else out[:count].tolist() if count else []
