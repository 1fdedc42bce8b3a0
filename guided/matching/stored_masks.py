"""Masks that are worth reading from disk: those of one constraint's costly states.

A term's id means nothing outside its arena, so an entry is keyed on the constraint's program, and
names each state by the tokens that lead to it.
"""

import hashlib
import random
import time
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from guided import store
from guided.engine import calls, jit
from guided.errors import UsageError
from guided.matching.matcher import Matcher
from guided.terms.program import Fragment, TokenName
from guided.vocabulary import Vocabulary

if TYPE_CHECKING:
    from guided.matching.guide import Guide

COSTLY_SECONDS = 0.0005
"""Below this, computing a mask is about as quick as reading it."""
_WALKS, _WALK_TOKENS, _MOST_STATES = 24, 100, 400


def _listing_key(fingerprint: str) -> str:
    return f"masks/{fingerprint}/{jit.source_digest()[:16]}"


@lru_cache(maxsize=64)
def _listing(fingerprint: str) -> frozenset[str]:
    """The digests of the constraints that have stored masks: none, for most vocabularies."""
    digests = (store.load(_listing_key(fingerprint)) or {}).get("digests")
    return frozenset(digests.tolist() if digests is not None and digests.ndim == 1 else ())


def _digest(part: Fragment | TokenName, vocabulary: Vocabulary) -> str:
    if isinstance(part, TokenName):
        name = part.name_or_id
        content: object = (name, isinstance(name, str) and vocabulary.control_id(name))
    else:
        parts = [_digest(inner, vocabulary) for inner in part.parts]
        content = (hashlib.sha256(part.code).digest(), part.data, part.root, parts)
    return hashlib.sha256(repr(content).encode()).hexdigest()


def load_masks(guide: "Guide") -> None:
    vocabulary = guide.vocabulary
    listing = _listing(vocabulary.fingerprint)
    if not listing or (digest := _digest(guide.fragment, vocabulary)) not in listing:
        return
    if guide.engine.imported.get(digest) == guide.engine.generation:
        return
    guide.engine.imported[digest] = guide.engine.generation
    stored = store.load(f"{_listing_key(vocabulary.fingerprint)}/{digest}")
    if stored is None or not _fits(stored, guide.engine.mask_words):
        return
    for path, words, worst in zip(stored["paths"], stored["masks"], stored["worst"], strict=True):
        matcher = guide.matcher()
        with suppress(UsageError):
            if all(map(matcher.advance, path[path >= 0])):
                matcher.call(calls.import_mask, words.copy(), int(worst))


def _fits(stored: store.Arrays, mask_words: int) -> bool:
    count = stored["worst"].size if "worst" in stored else 0
    layout = {
        "paths": ("int32", (count, _WALK_TOKENS)),
        "masks": ("int32", (count, mask_words)),
        "worst": ("int32", (count,)),
    }
    return store.has_layout(stored, layout)


def save_masks(guide: "Guide") -> int | None:
    """Returns how many masks were costly, or None if they could not be stored."""
    paths, masks, worst = [], [], []
    for matcher in _sample_states(guide):
        guide.engine.renew(guide.engine.generation)  # so that what it shares is timed too
        matcher.call(calls.is_live)
        words = np.empty(guide.engine.mask_words, np.int32)
        started = time.process_time()
        bound = matcher.call(calls.export_mask, words)
        if time.process_time() - started >= COSTLY_SECONDS:
            paths.append((matcher.tokens + [-1] * _WALK_TOKENS)[:_WALK_TOKENS])
            masks.append(words)
            worst.append(bound)
    if not masks:
        return 0
    fingerprint = guide.vocabulary.fingerprint
    key, digest = _listing_key(fingerprint), _digest(guide.fragment, guide.vocabulary)
    arrays = {"paths": paths, "masks": masks, "worst": worst}
    description: store.Description = {"kind": "masks", "vocabulary": fingerprint}
    _listing.cache_clear()
    digests = np.array(sorted({digest, *_listing(fingerprint)}))
    _listing.cache_clear()
    stored = store.save(
        f"{key}/{digest}",
        {name: np.array(rows, np.int32) for name, rows in arrays.items()},
        {**description, "masks": len(masks), "constraint": repr(guide.constraint)[:200]},
    ) and store.save(key, {"digests": digests}, {**description, "kind": "list of masks"})
    return len(masks) if stored else None


def _sample_states(guide: "Guide") -> list[Matcher]:
    """Distinct states on seeded walks that half wander and half head for the end."""
    rng = random.Random(0)
    found: dict[int, Matcher] = {}
    for _ in range(_WALKS):
        matcher = guide.matcher(stop_tokens=())
        for _ in range(_WALK_TOKENS):
            found.setdefault(matcher.call(lambda context, handle: handle), matcher.fork())
            choices = (rng.random() < 0.5 and matcher.ending()[:1]) or matcher.allowed_tokens()
            if not choices or len(found) >= _MOST_STATES:
                break
            matcher.advance(rng.choice(choices))
    return list(found.values())[:_MOST_STATES]
