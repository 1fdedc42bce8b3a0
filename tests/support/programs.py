"""Constraints written straight as programs, and ways to step through them."""

import guided
from guided.terms.program import Program


class Written(guided.Constraint):
    def __init__(self, write):
        self.write = write

    def _lower(self, limits):
        program = Program()
        return program.finish(self.write(program))

    def _arguments(self):
        return {}


def steppable_tokens(matcher):
    """What `advance` takes, which uses none of the shortcuts that masks do."""
    found = []
    for token in range(len(matcher.guide.vocabulary)):
        if matcher.advance(token):
            matcher.rollback(1)
            found.append(token)
    return found


def walk(matcher, rng):
    """Takes random allowed tokens until one stops; returns the others."""
    while not matcher.is_finished:
        assert matcher.advance(rng.choice(matcher.allowed_tokens()))
    return matcher.tokens[:-1]
