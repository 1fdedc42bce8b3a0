"""A full arena starts afresh, and nobody who was using it can tell."""

import json
import multiprocessing
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import guided
from tests.support.walks import texts_up_to, toy_vocabulary

TOKENS = [*map(chr, range(32, 127)), *(text for text in texts_up_to(3, 'a1":,{') if len(text) > 1)]


def cramped(spare_token, terms):
    """A vocabulary with an engine of its own, which has little room."""
    vocabulary = toy_vocabulary([*TOKENS, spare_token])
    engine = guided.compile(guided.Regex("a"), vocabulary).engine
    engine.most_terms = terms
    engine.arena["term_limit"] = terms
    return vocabulary, engine


def schema(seed):
    properties = {
        f"k{seed}_{at}": {"type": "string", "maxLength": at + seed % 7} for at in range(4)
    }
    return {"type": "object", "properties": properties, "required": list(properties)[:2]}


def masks_along_a_walk(vocabulary, seed, guide=None):
    rng = random.Random(seed)
    matcher = (guide or guided.compile(schema(seed), vocabulary)).matcher(max_tokens=40)
    masks = []
    while not matcher.is_finished:
        masks.append(matcher.allowed_tokens())
        assert matcher.advance(rng.choice(masks[-1]))
    return masks


def test_matchers_live_through_generations():
    vocabulary, engine = cramped("\x01", 6000)
    roomy = toy_vocabulary([*TOKENS, "\x02"])
    old, reference = (guided.compile({"type": "object"}, v).matcher() for v in (vocabulary, roomy))
    bitmask = guided.new_bitmask(2, len(vocabulary))
    for seed, letter in enumerate('{"a":1,"b":[{"a":2}],"a'):
        for _ in range(3):
            assert masks_along_a_walk(vocabulary, seed := seed + 100) == masks_along_a_walk(
                roomy, seed
            )
        guided.fill_masks([old, reference], bitmask)
        assert (bitmask[0] == bitmask[1]).all()
        assert old.advance(TOKENS.index(letter)) and reference.advance(TOKENS.index(letter))
    assert engine.generation > 3
    assert not old.advance(TOKENS.index('"'))
    for matcher in (old, reference):
        matcher.rollback(20)
    assert old.allowed_tokens() == reference.allowed_tokens()


def test_eight_threads_give_the_masks_that_one_gives():
    vocabulary, engine = cramped("\x03", 40_000)
    expected = [masks_along_a_walk(vocabulary, seed) for seed in range(160)]
    generation, interval = engine.generation, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda seed: masks_along_a_walk(vocabulary, seed), range(160)))
    finally:
        sys.setswitchinterval(interval)
    assert found == expected
    assert engine.generation > generation


def test_a_constraint_too_large_for_the_arena_harms_no_other():
    vocabulary, _ = cramped("\x04", 3000)
    neighbour = guided.compile(guided.Regex("a1+"), vocabulary).matcher()
    assert neighbour.advance(TOKENS.index("a"))
    with pytest.raises(guided.LimitError, match="arena"):
        guided.compile(guided.Choice([f"{number}" * 9 for number in range(2000)]), vocabulary)
    assert [TOKENS[token] for token in neighbour.allowed_tokens()] == ["1", "11", "111"]


def test_the_arena_grows_for_a_constraint_that_needs_it():
    vocabulary, engine = cramped("\x06", 3000)
    engine.most_terms = 96_000
    choice = guided.Choice([f"{number}" * 9 for number in range(2000)])
    assert guided.compile(choice, vocabulary).accepts("1999" * 9)
    assert 3000 < engine.arena["term_limit"] <= 96_000


def test_an_ending_among_many_open_keys_takes_little_room():
    vocabulary, _ = cramped("\x07", 60_000)
    keys = [f"zzz_yyy_xxx_www_vvv_{number}" for number in range(100)]
    constraint = guided.JsonSchema({"type": "object", "required": keys}, key_order="any")
    ending = guided.compile(constraint, vocabulary).matcher().ending()
    assert set(json.loads(b"".join(map(vocabulary.token_bytes, ending)))) == set(keys)


def test_work_limits_are_named():
    vocabulary = toy_vocabulary([*TOKENS, "\x05"])
    with pytest.raises(guided.LimitError, match="max_compile_work=10"):
        guided.compile(schema(0), vocabulary, limits=guided.Limits(max_compile_work=10))
    guide = guided.compile(schema(1), vocabulary, limits=guided.Limits(max_step_work=1))
    with pytest.raises(guided.LimitError, match="max_step_work=1"):
        guide.matcher().allowed_tokens()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_guides_cross_processes(method):
    guide = guided.compile(schema(3), toy_vocabulary(TOKENS))
    with multiprocessing.get_context(method).Pool(1) as pool:
        there = pool.apply(guided.Guide.mismatch, (guide, '{"k3_0":"abcd"'))
    assert there == guide.mismatch('{"k3_0":"abcd"') and there.offset == 12
    copy = pickle.loads(pickle.dumps(guide))
    assert masks_along_a_walk(None, 3, copy) == masks_along_a_walk(None, 3, guide)
