"""`Model`: prompts, budgets, seeds and results, the same for every backend."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from random import Random
from typing import Any

from tqdm import tqdm

from guided.constraints.compose import Text
from guided.errors import GuidedError, LimitError, UsageError
from guided.extras import require
from guided.generation.backend import Backend
from guided.generation.completion import Completion, Result
from guided.generation.options import DEFAULT_BATCH_SIZE, Options, check_count, stop_strings
from guided.generation.prompts import Prompt, encode_prompt
from guided.generation.random_backend import RandomBackend
from guided.integrations.guides import as_guide
from guided.matching.guide import Guide
from guided.vocabulary import Vocabulary

Stop = str | Iterable[str] | None


class Model:
    """A language model whose every output meets a constraint.

    Make one with `load`, `wrap` or `random`.
    """

    def __init__(self, backend: Backend, seed: int | None = None) -> None:
        self._backend = backend
        self._seeds = Random(seed)

    @classmethod
    def load(
        cls,
        name_or_folder: str | PathLike[str],
        *,
        device: Any = None,
        dtype: Any = None,
        revision: str | None = None,
    ) -> "Model":
        """A transformers model, on a GPU where there is one."""
        require("torch", extra="transformers")
        require("transformers", extra="transformers")
        from guided.generation.transformers_loading import load_pretrained

        return cls.wrap(*load_pretrained(name_or_folder, device, dtype, revision))

    @classmethod
    def wrap(cls, model: Any, tokenizer: Any = None) -> "Model":
        """A transformers model that is already loaded, or a `vllm.LLM`."""
        if hasattr(model, "llm_engine"):
            from guided.generation.vllm_backend import VllmBackend

            return cls(VllmBackend(model))
        if not hasattr(model, "prepare_inputs_for_generation"):
            raise UsageError(
                "Model.wrap takes a transformers model that can generate, or a vllm.LLM, not "
                f"a {type(model).__name__}; for a name or a folder use Model.load"
            )
        from guided.generation.transformers_backend import TransformersBackend

        return cls(TransformersBackend(model, tokenizer))

    @classmethod
    def random(cls, vocabulary: Any, seed: int = 0) -> "Model":
        """No weights and no torch: ignores the prompt and samples at random under the mask."""
        check_count("seed", seed)
        return cls(RandomBackend(Vocabulary.load(vocabulary)), int(seed))

    @property
    def vocabulary(self) -> Vocabulary:
        return self._backend.vocabulary

    def generate(
        self,
        prompt: Prompt,
        constraint: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop: Stop = None,
        fast_forward: bool = True,
    ) -> Result:
        """One valid output of at most `max_tokens` tokens. With no constraint it is free text."""
        options = Options(max_tokens, temperature, top_p, seed, stop_strings(stop), fast_forward)
        completion = self._start(prompt, self._compile(constraint), options, self._seeds_of(seed))
        for _ in self._backend.run([completion], options):
            pass
        return completion.result()

    def stream(
        self,
        prompt: Prompt,
        constraint: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop: Stop = None,
        fast_forward: bool = True,
    ) -> Iterator[Result]:
        """The results so far. The last is what `generate` returns."""
        options = Options(max_tokens, temperature, top_p, seed, stop_strings(stop), fast_forward)
        completion = self._start(prompt, self._compile(constraint), options, self._seeds_of(seed))
        return (grown.result() for grown in self._backend.run([completion], options))

    def generate_batch(
        self,
        prompts: Iterable[Prompt],
        constraint: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop: Stop = None,
        fast_forward: bool = True,
        batch_size: int = DEFAULT_BATCH_SIZE,
        progress: bool | None = None,
        on_result: Callable[[Result], object] | None = None,
    ) -> list[Result]:
        """One result for each prompt, under one constraint or a list with one for each.

        `on_result` gets the results in order, as they become ready. By default long work shows
        its progress if standard error is a terminal.
        """
        options = Options(
            max_tokens, temperature, top_p, seed, stop_strings(stop), fast_forward, batch_size
        )
        completions = self._start_batch(prompts, constraint, options)
        results: list[Result] = []
        with tqdm(
            total=len(completions),
            unit="prompt",
            delay=0 if progress else 1,
            disable=None if progress is None else not progress,
        ) as bar:
            for grown in self._backend.run(completions, options):
                bar.update(grown.is_finished)
                while len(results) < len(completions) and completions[len(results)].is_finished:
                    with _naming_prompt(len(results), len(completions)):
                        results.append(completions[len(results)].result())
                    if on_result:
                        on_result(results[-1])
        return results

    def _compile(self, constraint: Any) -> Guide:
        return as_guide(Text() if constraint is None else constraint, self.vocabulary)

    def _seeds_of(self, seed: int | None) -> Random:
        """Each output draws its own seed, so that it does not depend on the rest of its batch."""
        return self._seeds if seed is None else Random(int(seed))

    def _start_batch(
        self, prompts: Iterable[Prompt], constraint: Any, options: Options
    ) -> list[Completion]:
        if isinstance(prompts, str | Mapping) or not isinstance(prompts, Iterable):
            raise UsageError("generate_batch takes a list of prompts; for one, use generate")
        prompts = list(prompts)
        shared = None if isinstance(constraint, list | tuple) else self._compile(constraint)
        if shared is None and len(constraint) != len(prompts):
            raise UsageError(
                f"there are {len(prompts)} prompts and {len(constraint)} constraints; "
                "give one constraint, or one for each prompt"
            )
        seeds = self._seeds_of(options.seed)
        completions = []
        for index, prompt in enumerate(prompts):
            with _naming_prompt(index, len(prompts)):
                guide = shared or self._compile(constraint[index])
                completions.append(self._start(prompt, guide, options, seeds))
        return completions

    def _start(self, prompt: Prompt, guide: Guide, options: Options, seeds: Random) -> Completion:
        backend = self._backend
        ids = encode_prompt(prompt, guide.constraint, backend.tokenizer, backend.vocabulary)
        budget = options.max_tokens
        if budget is None:
            budget = 1024 + 4 * guide.min_tokens  # real outputs are several times the shortest
        room = backend.room_after(ids)
        if room is not None and room < budget:
            if room < guide.min_tokens:
                raise LimitError(
                    f"the model's context cannot hold the prompt's {len(ids):,} tokens and the "
                    f"{guide.min_tokens:,} that the constraint needs; shorten the prompt"
                )
            budget = room
        return Completion(
            ids,
            guide,
            max_tokens=int(budget),
            stop_tokens=backend.stop_tokens,
            stop_strings=options.stop,
            seed=seeds.getrandbits(63),
        )


@contextmanager
def _naming_prompt(index: int, count: int) -> Iterator[None]:
    try:
        yield
    except GuidedError as error:
        error.message = f"prompt {index + 1} of {count}: {error.message}"
        raise
