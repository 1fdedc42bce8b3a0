import pickle

import pytest
from interegular import parse_pattern
from interegular.fsm import FSM, Alphabet

import guided
from tests.support.walks import accepted_among, texts_up_to


def fsm_of(pattern):
    return parse_pattern(pattern).to_fsm()


@pytest.mark.parametrize(
    "fsm",
    [
        fsm_of("(ab|b)*a?"),
        fsm_of("[^a]+é.{0,2}"),
        fsm_of("(?i)ß|a+"),
        fsm_of(""),
        fsm_of(".*ab.*").everythingbut(),
        fsm_of("(..)*") & fsm_of("[^b]*b[^b]*"),
        fsm_of("a") & fsm_of("b"),
        FSM(Alphabet({"a": 0}), {"even", "odd"}, "odd", {"even"}, {"odd": {0: "even"}}),
    ],
)
def test_agrees_with_interegular(fsm, byte_vocabulary):
    texts = texts_up_to(4, "abAéß😀")
    constraint = guided.Fsm(fsm)
    copy = guided.Constraint.from_json(constraint.to_json())
    assert copy == constraint == pickle.loads(pickle.dumps(constraint))
    assert accepted_among(copy, byte_vocabulary, texts) == set(filter(fsm.accepts, texts))


def test_a_long_cycle_of_states(byte_vocabulary):
    size = 3000
    moves = {state: {0: (state + 1) % size} for state in range(size)}
    fsm = guided.Fsm(FSM(Alphabet({"a": 0}), set(moves), 0, {0}, moves))
    texts = ["a" * length for length in (0, 1, size - 1, size, 2 * size)]
    assert sorted(map(len, accepted_among(fsm, byte_vocabulary, texts))) == [0, size, 2 * size]


@pytest.mark.parametrize("source", ["a+", FSM(Alphabet({7: 0}), {0}, 0, {0}, {0: {0: 0}})])
def test_what_is_no_automaton_over_characters_is_refused(source):
    with pytest.raises(guided.InvalidConstraintError):
        guided.Fsm(source)


@pytest.mark.parametrize(
    "damage",
    [{"moves": []}, {"moves": [[[0, 9]]]}, {"moves": [[[0]]]}, {"classes": [1]}, {"finals": [-1]}],
)
def test_a_damaged_json_form_is_refused(damage):
    form = {"kind": "Fsm", "classes": ["a"], "moves": [[[0, 0]]], "finals": [0]}
    with pytest.raises(guided.InvalidConstraintError):
        guided.Constraint.from_dict(form | damage)
