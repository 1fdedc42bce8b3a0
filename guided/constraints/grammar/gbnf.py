"""Reads GBNF, the notation of llama.cpp."""

import re
import string

from guided.constraints.grammar.reader import Reader, Token
from guided.constraints.grammar.rules import NamedToken, Reference, Rules
from guided.constraints.regex.atoms import atom
from guided.constraints.regex.tree import ANY_CHARACTER, Literal, Tree
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError

_NAME = r"[A-Za-z0-9_-]++"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"} | {mark: mark for mark in string.punctuation}
_FIRST_HEAD = re.compile(rf"(?:\s|#[^\n]*+)*+{_NAME}\s*+::=")
_TOKEN_ID = re.compile(r"<\[([0-9]{1,9})\]>")


def looks_like_gbnf(text: str) -> bool:
    return _FIRST_HEAD.match(text) is not None


class GbnfReader(Reader):
    START = "root"
    _TOKEN = re.compile(
        rf"""(?:[ \t]|\#[^\r\n]*+)*+(?:
            (?P<head>{_NAME})[ \t]*+::= | (?P<name>{_NAME})
            | (?P<string>"(?:[^"\\]|\\.)*+") | (?P<class>\[(?:[^\]\\]|\\.)*+\])
            | (?P<mark>[|()*+?.{{}},]) | (?P<newline>[\r\n]) | (?P<token>!?<[^>\s]++>)
            | (?P<end>\Z) | (?P<unknown>.)
        )""",
        re.VERBOSE | re.DOTALL,
    )
    _CONTINUING = ("|", "head")

    def __init__(self, text: str, work: Work) -> None:
        super().__init__(text, work)
        self._values: dict[str, Tree] = {}
        self._first_uses: list[Token] = []
        self._rules: Rules = {}

    def read(self) -> Rules:
        rules = self._rules
        while not self._accept("end"):
            head = self._expect("a rule, such as root ::= ...,", "head")
            if head.text in rules:
                raise self._invalid(
                    f"{head.text} is defined twice; join the definitions with |", head.offset
                )
            rules[head.text] = self._alternatives()
            self._end_line()
        for use in self._first_uses:
            if use.text not in rules:
                raise self._invalid(f"{use.text} is not defined; add a rule for it", use.offset)
        if self.START not in rules:
            raise self._invalid("the output is what root matches; add root ::= ...", 0)
        return rules

    def _value(self, token: Token) -> Tree:
        tree = self._values.get(token.text)
        if tree is None:
            tree = self._values[token.text] = self._new_value(token)
        return tree

    def _new_value(self, token: Token) -> Tree:
        kind, text, offset = token.kind, token.text, token.offset
        if kind == "name":
            self._first_uses.append(token)
            return Reference(text)
        if kind == "string":
            return Literal(self._unescaped(text[1:-1], offset + 1, _ESCAPES.get))
        if kind == "class":
            return self._class(token)
        if kind == "token":
            self._rules[text] = self._named_token(token)
            return Reference(text)
        if kind == ".":
            return ANY_CHARACTER
        raise self._unexpected(token, "a name, a string, a class or a group")

    def _class(self, token: Token) -> Tree:
        # With only GBNF's escapes in it, a class means what it does in a regex.
        self._unescaped(token.text, token.offset, _ESCAPES.get)
        self._work.spend(4 * len(token.text))
        try:
            return atom(token.text, 0)
        except InvalidConstraintError as error:
            raise self._placed(error, token.offset) from None

    def _named_token(self, token: Token) -> Tree:
        if by_id := _TOKEN_ID.fullmatch(token.text):
            return NamedToken(int(by_id[1]))
        if token.text.startswith(("!", "<[")):
            raise self._unsupported(
                "a set of tokens cannot be enforced; name each token, or use Text(until=...) "
                "or Reasoning for free text",
                token.offset,
            )
        return NamedToken(token.text)

    def _counts(self, opening: Token) -> tuple[int, int | None]:
        least = 0 if self._peek().kind == "," else self._count()
        most: int | None = least
        if self._accept(","):
            most = None if self._peek().kind == "}" else self._count()
        self._expect("}", "}")
        return least, most
