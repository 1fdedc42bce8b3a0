"""The exact bytes of every token, from any tokenizer."""

from guided.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
