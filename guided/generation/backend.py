"""What `Model` needs of whatever chooses the tokens."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from guided.generation.completion import Completion
from guided.generation.options import Options
from guided.vocabulary import Vocabulary


class Backend(Protocol):
    vocabulary: Vocabulary
    stop_tokens: Sequence[int]
    tokenizer: Any
    """Encodes prompts and holds the chat template. None for a backend that reads no prompts."""

    def room_after(self, prompt: Sequence[int]) -> int | None:
        """How many output tokens fit in the model's context, or None if it has no bound."""

    def run(self, completions: Sequence[Completion], options: Options) -> Iterator[Completion]:
        """Appends tokens to every completion until it is finished, and yields each as it grows.

        The caller may drop the iterator at any point.
        """
