"""Reads Lark's notation.

Lark's own loader is not for strangers' grammars: it opens the files that they import, and takes
exponential time over an unclosed string of backslashes. It also gives no position for most faults.

A first pass notes where each definition starts. Bodies are then read on demand, so a terminal is
whole before it is used, and a template is read once for each set of arguments.
"""

import re
from dataclasses import dataclass, field

from guided.constraints.grammar.lark_library import LIBRARY
from guided.constraints.grammar.reader import Reader, Token
from guided.constraints.grammar.rules import Enclosed, Name, Reference, Rules
from guided.constraints.regex.atoms import IGNORE_CASE, VERBOSE
from guided.constraints.regex.parser import (
    FLAG_LETTERS,
    GREEDY_ONLY,
    literal_items,
    merge_branches,
    parse,
)
from guided.constraints.regex.search import finds
from guided.constraints.regex.tree import Chars, Loop, Tree, loop, series
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError, UnsupportedError

_ESCAPES = {"n": "\n", "f": "\f", "t": "\t", "r": "\r", "\\": "\\", '"': '"'}
_ARGUMENT_WORK = 200


@dataclass(slots=True)
class _Definition:
    name: Token
    parameters: tuple[str, ...] = ()
    bodies: list[int] = field(default_factory=list)
    """Where among the tokens each starts. `%extend` adds one, and `%declare` has none."""
    imported: str | None = None


class LarkReader(Reader):
    START = "%start"
    """`start`, and the ignorable text after it."""
    _TOKEN = re.compile(
        r"""(?:[ \t\r]|(?://|\#)[^\n]*+|\\[ \r]*+\n)*+(?:
            (?P<rule>_?[a-z][_a-z0-9]*+) | (?P<terminal>_?[A-Z][_A-Z0-9]*+)
            | (?P<string>"(?:[^"\\\n]|\\[^\n])*+"i?) | (?P<regex>/(?:[^/\\]|\\.)++/[imslux]*+)
            | (?P<number>[0-9]++) | (?P<mark>->|\.\.|%[a-z]++|[-+*?!~.,:|()\[\]{}])
            | (?P<newline>\n) | (?P<end>\Z) | (?P<unknown>.)
        )""",
        re.VERBOSE | re.DOTALL,
    )

    def __init__(self, text: str, work: Work) -> None:
        super().__init__(text, work)
        self._definitions: dict[str, _Definition] = {}
        self._ignored: list[int] = []
        self._terminals: dict[str, Tree | None] = {}
        """By their name or text. None while one is being read."""
        self._uses: dict[Tree, Tree] = {}
        self._references: dict[Name, Reference] = {}
        self._unread: list[tuple[Name, _Definition, tuple[Tree, ...]]] = []
        self._blanks: list[Tree] = []
        self._arguments: dict[str, Tree] | None = None
        """Those of the rule being read. None in a terminal."""

    def read(self) -> Rules:
        self._read_statements()
        if ignored := [self._ignorable(at) for at in self._ignored]:
            self._blanks = [loop(merge_branches(ignored, self._work), 0, None)]
        for definition in self._definitions.values():
            if definition.name.kind == "terminal" and definition.bodies:
                self._terminal(definition.name)
            elif definition.bodies and not definition.parameters:
                self._reference(definition.name, ())
        rules: Rules = {}
        for name, definition, arguments in self._unread:
            bound = dict(zip(definition.parameters, arguments, strict=True))
            branches = [self._body(at, bound) for at in definition.bodies]
            rules[name] = merge_branches(branches, self._work)
        if "start" not in rules:
            raise self._invalid("the output is what start matches; add start: ...", 0)
        rules[self.START] = series([self._references["start"], *self._blanks])
        return rules

    def _read_statements(self) -> None:
        changes: list[tuple[Token, _Definition]] = []
        while not self._accept("end"):
            if self._accept("%import"):
                self._import()
            elif self._accept("%ignore"):
                self._ignored.append(self._skip_body())
            elif self._accept("%declare"):
                while name := self._accept("rule", "terminal"):
                    self._define(_Definition(name))
            elif directive := self._accept("%override", "%extend"):
                changes.append((directive, self._definition()))
            elif self._peek().kind.startswith("%"):
                raise self._unsupported(
                    f"{self._peek().text} is no directive of Lark's; remove it", self._peek().offset
                )
            else:
                self._define(self._definition())
            self._end_line()
        for directive, change in changes:
            earlier = self._defined(change.name)
            if directive.kind == "%override":
                self._definitions[change.name.text] = change
            elif earlier.parameters == change.parameters:
                earlier.bodies += change.bodies
            else:
                raise self._invalid("give the parameters of the original", change.name.offset)

    def _definition(self) -> _Definition:
        while self._accept("?", "!"):  # these shape the parse tree, and not the language
            pass
        name = self._expect("a definition, such as start: ...,", "rule", "terminal")
        parameters = []
        if name.kind == "rule" and self._accept("{"):
            parameters = [parameter.text for parameter in self._names("}", "rule")]
        if self._accept("."):  # a priority only picks among parses
            self._accept("+", "-")
            self._count()
        self._expect("a colon, after a name that is all in one case,", ":")
        return _Definition(name, tuple(parameters), [self._skip_body()])

    def _names(self, closer: str, *kinds: str) -> list[Token]:
        names = [self._expect("a name", *kinds)]
        while self._accept(","):
            names.append(self._expect("a name", *kinds))
        self._expect(closer, closer)
        return names

    def _skip_body(self) -> int:
        start, openings = self._at, []
        while (token := self._tokens[self._at]).kind not in ("newline", "end"):
            self._at += 1
            if token.kind in ("(", "["):
                openings.append(token)
            elif token.kind in (")", "]") and openings:
                openings.pop()
        if openings:
            raise self._invalid("this bracket is never closed; close it", openings[-1].offset)
        return start

    def _import(self) -> None:
        module = self._peek()
        if module.text not in LIBRARY:
            raise self._unsupported(
                "only common and unicode can be imported, and no file is ever read; "
                "paste the definitions into the grammar",
                module.offset,
            )
        self._at += 1
        if self._accept("("):
            imports = [(name, name) for name in self._names(")", "terminal")]
        else:
            self._expect("a dot", ".")
            name = self._expect("the name of a terminal", "terminal")
            alias = self._expect("an upper-case name", "terminal") if self._accept("->") else name
            imports = [(name, alias)]
        for name, alias in imports:
            pattern = LIBRARY[module.text].get(name.text)
            if pattern is None:
                known = ", ".join(LIBRARY[module.text])
                raise self._invalid(f"{module.text} offers only {known}", name.offset)
            earlier = self._definitions.get(alias.text)
            if earlier is None or earlier.imported != pattern:
                self._define(_Definition(alias, imported=pattern))

    def _define(self, definition: _Definition) -> None:
        name = definition.name
        if self._definitions.setdefault(name.text, definition) is not definition:
            raise self._invalid(
                f"{name.text} is defined twice; use %extend or %override", name.offset
            )

    def _defined(self, use: Token) -> _Definition:
        name = use.text
        definition = self._definitions.get(name)
        if definition is None:
            raise self._invalid(f"{name} is not defined; define or import it", use.offset)
        if not (definition.bodies or definition.imported):
            raise self._unsupported(f"{name} is only declared; give it a definition", use.offset)
        return definition

    def _body(self, at: int, arguments: dict[str, Tree] | None) -> Tree:
        interrupted = self._at, self._arguments
        self._at, self._arguments = at, arguments
        tree = self._alternatives()
        self._end_line()
        self._at, self._arguments = interrupted
        return tree

    def _ignorable(self, at: int) -> Tree:
        tree = self._enclosed(self._body(at, None), self._tokens[at])
        # All of it is repeated anyway, and a loop in a loop is ambiguous.
        return tree.item if isinstance(tree, Loop) and tree.least <= 1 else tree

    def _counts(self, opening: Token) -> tuple[int, int | None]:
        if opening.kind != "~":
            raise self._unexpected(opening, "a count as ~3 or ~1..3")
        least = self._count()
        return least, self._count() if self._accept("..") else least

    def _value(self, token: Token) -> Tree:
        if token.kind == "rule":
            return self._rule(token)
        terminal = self._terminal(token)
        if self._arguments is None:
            return terminal
        if terminal not in self._uses:
            self._uses[terminal] = series([*self._blanks, self._enclosed(terminal, token)])
        return self._uses[terminal]

    def _rule(self, token: Token) -> Tree:
        if self._arguments is None:
            raise self._invalid(
                f"a terminal cannot use the rule {token.text}; make that a terminal too",
                token.offset,
            )
        bound = self._arguments.get(token.text)
        if not self._accept("{"):
            return bound or self._reference(token, ())
        arguments = [self._argument()]
        while self._accept(","):
            arguments.append(self._argument())
        self._expect("}", "}")
        return self._reference(token, tuple(arguments))

    def _argument(self) -> Tree:
        token = self._expect("an argument", "rule", "terminal", "string", "regex")
        self._work.spend(_ARGUMENT_WORK)
        template = self._definitions.get(token.text)
        if template and template.parameters and self._peek().kind != "{":
            raise self._unsupported(
                "a template cannot be an argument; apply it where it is passed", token.offset
            )
        return self._value(token)

    def _reference(self, use: Token, arguments: tuple[Tree, ...]) -> Tree:
        name = (use.text, arguments) if arguments else use.text
        if name not in self._references:
            definition = self._defined(use)
            if len(definition.parameters) != len(arguments):
                raise self._invalid(
                    f"give {use.text} {len(definition.parameters)} arguments, not {len(arguments)}",
                    use.offset,
                )
            self._references[name] = Reference(name)
            self._unread.append((name, definition, arguments))
        return self._references[name]

    def _terminal(self, token: Token) -> Tree:
        key, last = token.text, None
        if token.kind == "string" and self._accept(".."):
            last = self._expect("a string", "string")
            key += last.text
        if key not in self._terminals:
            self._terminals[key] = None
            self._terminals[key] = self._range(token, last) if last else self._new_terminal(token)
        tree = self._terminals[key]
        if tree is None:
            raise self._invalid(
                f"the terminal {key} is recursive; make it a rule, in lower case", token.offset
            )
        return tree

    def _new_terminal(self, token: Token) -> Tree:
        if token.kind == "string":
            flags = IGNORE_CASE if token.text.endswith("i") else 0
            return series(literal_items(self._string(token), flags, self._work))
        if token.kind == "regex":
            return self._regex(token)
        if token.kind != "terminal":
            raise self._unexpected(token, "a name, a string, a regex or a group")
        definition = self._defined(token)
        branches = [self._body(at, None) for at in definition.bodies]
        if definition.imported:
            branches.append(parse(definition.imported, 0, self._work))
        return merge_branches(branches, self._work)

    def _string(self, token: Token) -> str:
        inside = token.text.removesuffix("i")[1:-1]
        return self._unescaped(inside, token.offset + 1, lambda c: _ESCAPES.get(c, "\\" + c))

    def _range(self, first: Token, last: Token) -> Tree:
        low, high = self._string(first), self._string(last)
        if len(low) != 1 or len(high) != 1 or low > high:
            raise self._invalid("write a range as two characters, in order", first.offset)
        return Chars(((ord(low), ord(high)),))

    def _regex(self, token: Token) -> Tree:
        pattern, _, letters = token.text[1:].rpartition("/")
        if "l" in letters:
            raise self._unsupported("the flag l depends on a locale; remove it", token.offset)
        flags = sum(FLAG_LETTERS[letter] for letter in set(letters))
        if "\n" in pattern and not flags & VERBOSE:
            raise self._invalid("close this regex on its line, or give it the flag x", token.offset)
        try:
            return parse(pattern, flags | GREEDY_ONLY, self._work)
        except (InvalidConstraintError, UnsupportedError) as error:
            raise self._placed(error, token.offset + 1) from None

    def _enclosed(self, terminal: Tree, use: Token) -> Tree:
        if terminal.sees_behind or terminal.sees_ahead:
            raise self._unsupported(
                "this terminal has look-around, an anchor or \\b that reads past its edge; "
                "say what may stand beside it in the rules instead",
                use.offset,
            )
        if terminal.plain:
            return terminal
        return Enclosed(terminal, nullable=finds(terminal, "", self._work))
