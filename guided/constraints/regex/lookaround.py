"""Lowers a tree with look-around to an automaton over characters.

A state is what remains of the tree, the conditions that earlier look-aheads put on the text to
come, and how far each look-behind has matched. Characters are taken one by one only while one of
those matters; the rest is written whole, counts and all. A long look-ahead outside any loop is
left to the engine, which intersects lazily.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from guided.constraints.graphs import Lowering, lower_graph, lower_moves
from guided.constraints.regex.tree import (
    ANY_TEXT,
    EMPTY_TEXT,
    Alternatives,
    Chars,
    Literal,
    Look,
    Loop,
    Series,
    Tree,
    single,
)
from guided.constraints.regex.writer import Writer
from guided.terms.characters import ANY, CodePoints, contains, difference, intersection, union
from guided.terms.program import EMPTY, FAIL, Node

_SHORT_LOOK = 2
"""A look-ahead that reads no further, as `$` and `\\b` do, is settled here."""
_THREAD_WORK, _STATE_WORK = 16, 160


class _Path:
    """What remains to be matched: `head`, then `rest`. Equal paths are one object."""

    __slots__ = ("head", "in_loop", "rest", "sees_behind")

    def __init__(self, head: Tree, rest: "_Path | None", resumes_loop: bool) -> None:
        self.head = head
        self.rest: _Path = rest or self
        self.in_loop: bool = resumes_loop or (rest is not None and rest.in_loop)
        """It lies inside a loop that holds look-around."""
        beyond = rest.sees_behind - head.shortest if rest else 0
        self.sees_behind: int = max(head.sees_behind, beyond)


_DONE = _Path(EMPTY_TEXT, None, False)


class _Condition(NamedTuple):
    """One of the threads will match, or with `negated`, none will."""

    negated: bool
    threads: frozenset["_Thread"]


_Conditions = frozenset[_Condition]
_Thread = tuple[_Path, _Conditions]
_Behind = Sequence[frozenset[_Thread]]
"""For each look-behind, its threads from every earlier position."""
_State = tuple[_Path, _Conditions, _Behind]

_FREE: _Conditions = frozenset()
_MATCHED: _Thread = (_DONE, _FREE)


def lower_lookaround(writer: Writer, tree: Tree) -> Node:
    automaton = _Automaton(writer, tree)
    return lower_graph(writer.program, automaton.start, automaton.lower)


class _Automaton:
    def __init__(self, writer: Writer, tree: Tree) -> None:
        self._writer = writer
        self._spend = writer.work.spend
        self._paths: dict[tuple[Tree, _Path, bool], _Path] = {}
        self._loops: dict[tuple[Tree, int, int | None], Loop] = {}
        self._classes: dict[CodePoints, Chars] = {}
        self._partitions: dict[tuple[Chars, frozenset[Chars]], list[Chars]] = {}
        self._look_behinds = {look: i for i, look in enumerate(_look_behinds(tree, set()))}
        self._no_past = self._step_behind([frozenset()] * len(self._look_behinds), 0)
        self.start = self._state(self._push(tree, _DONE), _FREE, self._no_past)

    def lower(self, state: _State) -> Lowering[_State]:
        self._spend(_STATE_WORK)
        program, write = self._writer.program, self._writer.write
        behind = state[2]
        endings: list[Node] = []
        moves: list[tuple[Node, _State]] = []
        steps: dict[_State, list[Chars]] = {}
        for path, conditions in self._close(state[0], state[1], behind, outermost=True):
            head, rest = path.head, path.rest
            if path is _DONE:
                endings.append(EMPTY if _hold_at_end(conditions) else FAIL)
            elif isinstance(head, Look):
                onward = yield self._state(rest, conditions, behind)
                looked = self._push(head.item, self._push(ANY_TEXT, _DONE))
                seen = yield self._state(looked, _FREE, behind)
                endings.append((program.without if head.negated else program.both)(onward, seen))
            elif _is_whole(path, conditions):
                moves.append((write(head), (rest, _FREE, self._no_past)))
            else:
                assert isinstance(head, Chars)
                for part, target in self._steps(head, rest, conditions, behind):
                    steps.setdefault(target, []).append(part)
        moves += [(write(self._merged(parts)), target) for target, parts in steps.items()]
        return (yield from lower_moves(program, state, moves, endings))

    def _state(self, path: _Path, conditions: _Conditions, behind: _Behind) -> _State:
        return path, conditions, behind if conditions or path.sees_behind else self._no_past

    def _steps(
        self, head: Chars, rest: _Path, conditions: _Conditions, behind: _Behind
    ) -> Iterator[tuple[Chars, _State]]:
        """Splits a class into parts whose characters all lead to the same state."""
        tested: set[Chars] = set()
        for threads in (*behind, *(condition.threads for condition in conditions)):
            self._gather_classes(threads, tested)
        for part in self._partition(head, frozenset(tested)):
            code = part.ranges[0][0]
            now_behind = self._step_behind(behind, code)
            remaining = self._step_conditions(conditions, code, now_behind)
            if remaining is not None:
                yield part, self._state(rest, remaining, now_behind)

    def _gather_classes(self, threads: frozenset[_Thread], found: set[Chars]) -> None:
        self._spend(len(threads) + 1)
        for path, conditions in threads:
            if isinstance(path.head, Chars):
                found.add(path.head)
            for condition in conditions:
                self._gather_classes(condition.threads, found)

    def _partition(self, whole: Chars, tested: frozenset[Chars]) -> list[Chars]:
        if (whole, tested) not in self._partitions:
            parts = [intersection(whole.ranges, ANY)]
            for chars in tested:
                self._spend(sum(_THREAD_WORK + 4 * (len(p) + len(chars.ranges)) for p in parts))
                inside = [intersection(part, chars.ranges) for part in parts]
                outside = [difference(part, chars.ranges) for part in parts]
                parts = [part for part in inside + outside if part]
            self._partitions[whole, tested] = [self._class(part) for part in sorted(parts) if part]
        return self._partitions[whole, tested]

    def _merged(self, parts: list[Chars]) -> Chars:
        if len(parts) == 1:
            return parts[0]
        self._spend(sum(len(part.ranges) for part in parts))
        return self._class(union(*(part.ranges for part in parts)))

    def _class(self, ranges: CodePoints) -> Chars:
        return self._classes.setdefault(ranges, Chars(ranges))

    def _step_behind(self, behind: _Behind, code: int) -> _Behind:
        stepped: list[frozenset[_Thread]] = []
        for look, threads in zip(self._look_behinds, behind, strict=True):
            unfinished = [thread for thread in threads if thread[0] is not _DONE]
            fresh = self._close(self._push(look.item, _DONE), _FREE, stepped)
            stepped.append(self._step(unfinished, code, stepped).union(fresh))
        return tuple(stepped)

    def _step_conditions(
        self, conditions: _Conditions, code: int, behind: _Behind
    ) -> _Conditions | None:
        remaining: set[_Condition] = set()
        for negated, threads in conditions:
            stepped = _require(_FREE, negated, self._step(threads, code, behind))
            if stepped is None:
                return None
            remaining |= stepped
        return frozenset(remaining)

    def _step(self, threads: Iterable[_Thread], code: int, behind: _Behind) -> frozenset[_Thread]:
        stepped: list[_Thread] = []
        for path, conditions in threads:
            self._spend(_THREAD_WORK)
            if not isinstance(path.head, Chars) or contains(path.head.ranges, code):
                remaining = self._step_conditions(conditions, code, behind)
                if remaining is not None:
                    stepped += self._close(path.rest, remaining, behind)
        return frozenset(stepped)

    def _close(
        self, path: _Path, conditions: _Conditions, behind: _Behind, *, outermost: bool = False
    ) -> list[_Thread]:
        """The threads, reached with no character, that are done or wait for one.

        Those of the outermost tree also stop at whatever the engine can take over.
        """
        closed = []
        pending, seen = [(path, conditions)], set()
        while pending:
            self._spend(_THREAD_WORK)
            thread = path, conditions = pending.pop()
            if thread in seen:
                continue
            seen.add(thread)
            head = path.head
            if (
                path is _DONE
                or isinstance(head, Chars)
                or (outermost and (_is_whole(path, conditions) or _is_long_look(path)))
            ):
                closed.append(thread)
            elif isinstance(head, Look):
                self._spend(len(conditions))
                required = _require(conditions, head.negated, self._threads_of(head, behind))
                if required is not None:
                    pending.append((path.rest, required))
            else:
                pending += [(opened, conditions) for opened in self._open(head, path.rest)]
        return closed

    def _threads_of(self, look: Look, behind: _Behind) -> frozenset[_Thread]:
        if not look.behind:
            return frozenset(self._close(self._push(look.item, _DONE), _FREE, behind))
        threads = behind[self._look_behinds[look]]
        self._spend(len(threads))
        return frozenset(thread for thread in threads if thread[0] is _DONE)

    def _open(self, head: Tree, rest: _Path) -> list[_Path]:
        """The ways to go on, with the head taken apart."""
        if isinstance(head, Alternatives):
            return [self._push(item, rest) for item in head.items]
        if isinstance(head, Loop):
            return self._open_loop(head, rest)
        assert isinstance(head, Literal | Series)
        items = head.items if isinstance(head, Series) else [single(c) for c in head.text]
        self._spend(len(items) * _THREAD_WORK)
        for item in reversed(items):
            rest = self._push(item, rest)
        return [rest]

    def _open_loop(self, head: Loop, rest: _Path) -> list[_Path]:
        item, least, most = head.item, head.least, head.most
        if least == 0:
            return [rest, self._push_loop(item, 1, most, rest)]
        seen = rest.sees_behind
        if head.plain and item.shortest and 0 < seen < (most or least) - 1:
            # A look-behind sees only the last rounds, so those before them stay one count.
            last = self._push_loop(item, seen, seen, rest)
            paths = [self._push_loop(item, max(least - seen, 0), most and most - seen, last)]
            return paths + ([self._push_loop(item, least, seen - 1, rest)] if least < seen else [])
        again = self._push_loop(item, least - 1, most and most - 1, rest, resumed=not head.plain)
        return [self._push(item, again)]

    def _push_loop(
        self, item: Tree, least: int, most: int | None, rest: _Path, *, resumed: bool = False
    ) -> _Path:
        if most == 0:
            return rest
        key = (item, least, most)
        if key not in self._loops:
            self._loops[key] = Loop(*key)
        return self._push(self._loops[key], rest, resumes_loop=resumed)

    def _push(self, head: Tree, rest: _Path, *, resumes_loop: bool = False) -> _Path:
        key = (head, rest, resumes_loop)
        if key not in self._paths:
            self._paths[key] = _Path(*key)
        return self._paths[key]


def _is_whole(path: _Path, conditions: _Conditions) -> bool:
    """Whether the head can be written as it stands, since no look-around reads it."""
    # Inside a loop, a head that may be empty could make a rule left-recursive.
    consumes = path.head.shortest > 0 or not path.rest.in_loop
    return path.head.plain and not conditions and not path.rest.sees_behind and consumes


def _is_long_look(path: _Path) -> bool:
    look = path.head
    return (
        isinstance(look, Look)
        and not (look.behind or path.in_loop)
        and look.sees_ahead > _SHORT_LOOK
    )


def _require(
    conditions: _Conditions, negated: bool, threads: frozenset[_Thread]
) -> _Conditions | None:
    """The conditions with one more, or None if it has failed already."""
    if threads and _MATCHED not in threads:
        return conditions | {_Condition(negated, threads)}
    return conditions if bool(threads) != negated else None


def _hold_at_end(conditions: _Conditions) -> bool:
    return all(
        any(path is _DONE and _hold_at_end(inner) for path, inner in threads) != negated
        for negated, threads in conditions
    )


def _look_behinds(tree: Tree, seen: set[Tree]) -> Iterator[Look]:
    """Inner ones come first, since the outer ones read them."""
    if tree.plain or tree in seen:
        return
    seen.add(tree)
    assert isinstance(tree, Series | Alternatives | Loop | Look)
    for item in [tree.item] if isinstance(tree, Loop | Look) else tree.items:
        yield from _look_behinds(item, seen)
    if isinstance(tree, Look) and tree.behind:
        yield tree
