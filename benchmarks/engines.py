"""Each engine behind one small interface, by its fastest public calls, with tekken."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import guided
from benchmarks.cases import TEKKEN, Case, tekken


class Sequence(NamedTuple):
    """Bound calls, so that the harness adds no frame of its own to a step."""

    fill: Callable[[], Any]
    advance: Callable[[int], Any]
    can_stop: Callable[[], bool] | None = None
    """For an engine whose masks hold no stop token."""


class Engine:
    distribution: str

    def __init__(self) -> None:
        self.vocabulary = tekken()
        self.stop_token = min(self.vocabulary.stop_tokens)
        self.bitmask = np.zeros((1, (len(self.vocabulary) + 31) // 32), np.int32)

    def compile(self, case: Case) -> Any:
        raise NotImplementedError

    def start(self, compiled: Any) -> Sequence:
        """A new sequence, whose masks go to `self.bitmask`."""
        raise NotImplementedError

    def text_tokens(self) -> dict[int, bytes]:
        spellings = map(self.vocabulary.token_bytes, range(len(self.vocabulary)))
        return {token: spelling for token, spelling in enumerate(spellings) if spelling}


def as_constraint(case: Case) -> guided.Constraint:
    if case.kind == "json_schema":
        return guided.JsonSchema(case.constraint, **case.options)
    return getattr(guided, case.kind.capitalize())(case.constraint)


class Guided(Engine):
    distribution = "guided-decoding"

    def compile(self, case: Case) -> Any:
        return guided.compile(as_constraint(case), self.vocabulary)

    def start(self, compiled: Any) -> Sequence:
        matcher = compiled.matcher()
        return Sequence(partial(matcher.fill_mask, self.bitmask, 0), matcher.advance)


class LLGuidance(Engine):
    distribution = "llguidance"

    def __init__(self) -> None:
        from llguidance import LLMatcher, grammar_from
        from mistral_common.guidance.tokenizer import from_mistral_tokenizer
        from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

        super().__init__()
        self.matcher_type, self.convert = LLMatcher, grammar_from
        self.tokenizer = from_mistral_tokenizer(MistralTokenizer.from_file(TEKKEN))
        self.row = (self.bitmask.ctypes.data, self.bitmask.nbytes)

    def compile(self, case: Case) -> Any:
        source = json.dumps(case.constraint) if case.kind == "json_schema" else case.constraint
        matcher = self.matcher_type(self.tokenizer, self.convert(case.kind, source), log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def start(self, compiled: Any) -> Sequence:
        matcher = compiled.deep_copy()
        return Sequence(partial(matcher.unsafe_compute_mask_ptr, *self.row), matcher.consume_token)


class XGrammar(Engine):
    distribution = "xgrammar"
    dynamic = False

    def __init__(self) -> None:
        import torch
        import xgrammar

        super().__init__()
        tokens, size = self.text_tokens(), len(self.vocabulary)
        spellings = [tokens.get(token, b"") for token in range(size)]
        info = xgrammar.TokenizerInfo(spellings, vocab_size=size, stop_token_ids=[self.stop_token])
        self.compiler = xgrammar.GrammarCompiler(
            info, max_threads=1, cache_limit_bytes=2**30, enable_dynamic_compilation=self.dynamic
        )
        self.matcher_type = xgrammar.GrammarMatcher
        self.tensor = torch.from_numpy(self.bitmask)

    def compile(self, case: Case) -> Any:
        if case.kind == "json_schema":
            # Its strict mode forbids undeclared keys, which the schemas allow.
            return self.compiler.compile_json_schema(json.dumps(case.constraint), strict_mode=False)
        kind = "grammar" if case.kind == "gbnf" else case.kind
        return getattr(self.compiler, f"compile_{kind}")(case.constraint)

    def start(self, compiled: Any) -> Sequence:
        matcher = self.matcher_type(compiled)
        return Sequence(partial(matcher.fill_next_token_bitmask, self.tensor), matcher.accept_token)


class XGrammarDynamic(XGrammar):
    dynamic = True


class GLRMask(Engine):
    distribution = "glrmask"

    def __init__(self) -> None:
        import glrmask

        super().__init__()
        self.grammar_type = glrmask.Grammar
        self.tokens = glrmask.Vocab.from_id_to_bytes(self.text_tokens())

    def compile(self, case: Case) -> Any:
        if case.kind == "json_schema":
            grammar = self.grammar_type.from_json_schema(json.dumps(case.constraint))
        elif case.kind == "regex":
            pattern = case.constraint.removeprefix("^").removesuffix("$")
            pattern = pattern.replace("\\/", "/").replace("/", "\\/")
            grammar = self.grammar_type.from_lark(f"start: TEXT\nTEXT: /{pattern}/")
        elif case.kind == "lark":
            grammar = self.grammar_type.from_lark(case.constraint)
        else:
            raise ValueError("GLRMask reads no GBNF")
        return grammar.compile(self.tokens)

    def start(self, compiled: Any) -> Sequence:
        state = compiled.start()
        fill = partial(state.fill_mask, self.bitmask[0])
        return Sequence(fill, state.commit_token, state.is_accepting)


class OutlinesCore(Engine):
    distribution = "outlines-core"

    def __init__(self) -> None:
        import outlines_core

        super().__init__()
        self.library = outlines_core
        ids = {spelling: [token] for token, spelling in self.text_tokens().items()}
        self.tokens = outlines_core.Vocabulary(self.stop_token, ids)
        self.row = (self.bitmask.ctypes.data, self.bitmask.size, self.bitmask.itemsize)

    def compile(self, case: Case) -> Any:
        if case.kind in ("lark", "gbnf"):
            raise ValueError("outlines-core has no grammars")
        pattern = case.constraint
        if case.kind == "json_schema":
            pattern = self.library.json_schema.build_regex_from_schema(json.dumps(pattern))
        else:
            pattern = pattern.removeprefix("^").removesuffix("$")
        return self.library.Index(pattern, self.tokens)

    def start(self, compiled: Any) -> Sequence:
        guide = self.library.Guide(compiled)
        advance = partial(guide.advance, return_tokens=False)
        return Sequence(partial(guide.write_mask_into, *self.row), advance)


ENGINES: dict[str, type[Engine]] = {
    "guided": Guided,
    "llguidance": LLGuidance,
    "xgrammar": XGrammar,
    "xgrammar-dynamic": XGrammarDynamic,
    "glrmask": GLRMask,
    "outlines-core": OutlinesCore,
}
