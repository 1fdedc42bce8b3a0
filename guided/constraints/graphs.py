"""Lowers definitions that refer to one another, however deep or cyclic, with no recursion."""

from collections.abc import Callable, Generator, Hashable, Iterable
from typing import TypeVar

from guided.terms.program import Node, Program

State = TypeVar("State", bound=Hashable)
Lowering = Generator[State, Node, Node]
"""Yields each state that it needs, is sent that state's node, and returns its own."""


def lower_graph(program: Program, start: State, lower: Callable[[State], Lowering[State]]) -> Node:
    """Only a state that is needed while it is being lowered becomes a rule."""
    nodes: dict[State, Node] = {}
    unfinished = {start: lower(start)}
    stack = [start]
    answer: Node | None = None
    while True:
        state = stack[-1]
        lowering = unfinished[state]
        try:
            needed = next(lowering) if answer is None else lowering.send(answer)
        except StopIteration as finished:
            body: Node = finished.value
            answer = nodes.setdefault(state, body)
            if answer != body:
                program.define(answer, body)
            del unfinished[stack.pop()]
            if not stack:
                return answer
            continue
        answer = nodes.get(needed)
        if answer is None and needed in unfinished:
            answer = nodes[needed] = program.rule()
        elif answer is None:
            unfinished[needed] = lower(needed)
            stack.append(needed)


def lower_moves(
    program: Program, state: State, moves: Iterable[tuple[Node, State]], endings: Iterable[Node]
) -> Lowering[State]:
    """One state of an automaton. Moves back to it become a loop, which masks take in bulk."""
    loops, exits = [], list(endings)
    for label, target in moves:
        if target == state:
            loops.append(label)
        else:
            exits.append(program.sequence(label, (yield target)))
    onward = program.choice(*exits)
    return program.sequence(program.repeat(program.choice(*loops)), onward) if loops else onward
