"""A finite automaton over characters, as the interegular library builds them."""

from typing import Any, Self

from guided.constraints.base import Constraint
from guided.constraints.graphs import Lowering, lower_graph, lower_moves
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError
from guided.extras import require
from guided.limits import Limits
from guided.terms.characters import Spelling, character, code_points, complement, union
from guided.terms.program import EMPTY, Fragment, Node, Program

_STATE_WORK = 20

_Moves = tuple[tuple[int, int], ...]
"""(class, next state) for each way out of a state."""


class Fsm(Constraint):
    """The texts that an `interegular.FSM` accepts.

    It is copied into plain values. State 0 is the initial one. A class is a string of its members,
    or None for every character that no other class lists.
    """

    def __init__(self, fsm: Any) -> None:
        automata = require("interegular.fsm", extra="fsm")
        if not isinstance(fsm, automata.FSM):
            raise InvalidConstraintError(
                f"Fsm takes an interegular.FSM, not {type(fsm).__name__}; make one with "
                "interegular.parse_pattern(pattern).to_fsm(), or use Regex(pattern)"
            )
        classes: list[str | None] = []
        classes_of: dict[Any, list[int]] = {}
        for key, symbols in fsm.alphabet.by_transition.items():
            found: list[str | None] = [_listed(symbols, automata.anything_else)]
            found += [None] * (automata.anything_else in symbols)
            classes_of[key] = [len(classes) + i for i in range(len(found))]
            classes += found

        states, numbers, moves = [fsm.initial], {fsm.initial: 0}, []
        for state in states:
            ways = []
            for key, target in fsm.map.get(state, {}).items():
                if numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
                ways += [(index, numbers[target]) for index in classes_of.get(key, ())]
            moves.append(ways)
        self._keep(classes, moves, [numbers[state] for state in states if state in fsm.finals])

    def _keep(self, classes: Any, moves: Any, finals: Any) -> None:
        self.classes: tuple[str | None, ...] = tuple(classes)
        self.moves: tuple[_Moves, ...] = tuple(tuple(map(tuple, ways)) for ways in moves)
        self.finals: frozenset[int] = frozenset(finals)

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        fsm = cls.__new__(cls)
        fsm._keep(**arguments)
        if not (
            fsm.moves
            and all(members is None or isinstance(members, str) for members in fsm.classes)
            and all(_is_index(state, fsm.moves) for state in fsm.finals)
            and all(
                len(move) == 2 and _is_index(move[0], fsm.classes) and _is_index(move[1], fsm.moves)
                for ways in fsm.moves
                for move in ways
            )
        ):
            raise TypeError("it names a class or a state that it lacks")
        return fsm

    def _arguments(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "moves": [[list(move) for move in ways] for ways in self.moves],
            "finals": sorted(self.finals),
        }

    def _lower(self, limits: Limits) -> Fragment:
        program, work = Program(), Work(limits)
        listed = "".join(filter(None, self.classes))
        work.spend(len(listed) * 4 + len(self.classes) * _STATE_WORK)
        unlisted = complement(code_points(listed))
        ranges = [unlisted if members is None else code_points(members) for members in self.classes]
        labels: dict[frozenset[int], Node] = {}

        def label(classes: frozenset[int]) -> Node:
            if classes not in labels:
                for index in classes:
                    work.spend(len(ranges[index]))
                members = union(*(ranges[index] for index in classes))
                work.spend_on_class(members)
                labels[classes] = character(program, members, Spelling.UTF8)
            return labels[classes]

        def lower(state: int) -> Lowering[int]:
            work.spend(_STATE_WORK + len(self.moves[state]))
            toward: dict[int, list[int]] = {}
            for index, target in self.moves[state]:
                toward.setdefault(target, []).append(index)
            work.spend(_STATE_WORK * len(toward))
            moves = [(label(frozenset(classes)), target) for target, classes in toward.items()]
            return lower_moves(program, state, moves, [EMPTY] * (state in self.finals))

        return work.charged(program.finish(program.unit(lower_graph(program, 0, lower))))


def _listed(symbols: list[Any], anything_else: Any) -> str:
    for symbol in symbols:
        if symbol is not anything_else and not isinstance(symbol, str):
            raise InvalidConstraintError(
                f"the automaton reads {symbol!r}; build it over an alphabet of characters"
            )
    # Ignoring case adds symbols such as "SS", which no text can reach.
    return "".join(sorted(s for s in symbols if s is not anything_else and len(s) == 1))


def _is_index(index: object, items: tuple[object, ...]) -> bool:
    return type(index) is int and 0 <= index < len(items)
