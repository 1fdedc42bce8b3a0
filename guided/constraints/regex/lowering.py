"""From a whole pattern to terms: as a full match, or as a search."""

from guided.constraints.regex.lookaround import lower_lookaround
from guided.constraints.regex.tree import (
    ANY_TEXT,
    END,
    END_OR_LAST_NEWLINE,
    START,
    Alternatives,
    Chars,
    Loop,
    Series,
    Tree,
    as_chars,
    loop,
    series,
)
from guided.constraints.regex.writer import Writer
from guided.terms.characters import complement
from guided.terms.program import Node


def lower_match(writer: Writer, tree: Tree, *, search: bool = False) -> Node:
    """The texts that the tree matches in full; with `search`, those in which it finds a match."""
    if isinstance(tree, Alternatives) and not tree.plain:
        return writer.program.choice(
            *[lower_match(writer, branch, search=search) for branch in tree.items]
        )
    items = _flattened(tree)
    # Nearly all anchors stand at the ends, where they need no automaton.
    open_start = open_end = search
    if items and items[0] is START:
        del items[0]
        open_start = False
    if items and (items[-1] is END or (items[-1] is END_OR_LAST_NEWLINE and not search)):
        del items[-1]
        open_end = False
    if open_start or open_end:
        items = _searching(items, open_start, open_end)
    tree = series(items)
    return writer.write(tree) if tree.plain else lower_lookaround(writer, tree)


def _flattened(tree: Tree) -> list[Tree]:
    if not isinstance(tree, Series):
        return [tree]
    items: list[Tree] = []
    for item in tree.items:
        if isinstance(item, Series):
            items += _flattened(item)
        else:
            items.append(item)
    return items


def _searching(items: list[Tree], open_start: bool, open_end: bool) -> list[Tree]:
    """Adds any text at the open ends, with as little ambiguity as is easy to have."""
    if open_end:
        items = _trimmed(items)
    if open_start:
        items = _trimmed(items[::-1])[::-1]
    if not items:
        return [ANY_TEXT]
    if open_start and open_end and len(items) == 1 and (chars := as_chars(items[0])):
        return [Loop(Chars(complement(chars.ranges)), 0, None), chars, ANY_TEXT]
    return [ANY_TEXT] * open_start + items + [ANY_TEXT] * open_end


def _trimmed(items: list[Tree]) -> list[Tree]:
    """Less whatever is optional at the end, which the open text beyond takes in anyway."""
    while items and items[-1].plain and items[-1].shortest == 0:
        items.pop()
    if items and isinstance(last := items[-1], Loop):
        items[-1] = loop(last.item, last.least, last.least)
    return items
