"""What a tokenizer says about itself, before `roles` judges it."""

from dataclasses import dataclass, field

from guided.errors import VocabularyError
from guided.vocabulary.table import EncoderRecipe


@dataclass(slots=True)
class Settings:
    """What is declared around the tokens: in a model's configuration, or on a live object."""

    stop_ids: list[int] = field(default_factory=list)
    special_names: list[tuple[str, str]] = field(default_factory=list)
    """Pairs such as ("eos_token", "</s>"). Hosts leave all of these tokens out of the text."""
    added: dict[int, str] = field(default_factory=dict)
    chat_templates: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Description:
    spellings: list[bytes | None]
    """By id, in mid-text."""
    controls: dict[int, str] = field(default_factory=dict)
    """The tokens that are flagged as something other than text."""
    added: dict[int, str] = field(default_factory=dict)
    """Flagged as text, but put in by hand rather than learnt. Some are control tokens in truth."""
    stop_ids: list[int] = field(default_factory=list)
    bos_name: str = ""
    chat_templates: list[str] = field(default_factory=list)
    declares_one_stop: bool = False
    """The format has room for one end of text only, so it may have left others out."""
    dummy_space: bool = False
    open_ended: bool = False
    encoder: EncoderRecipe | None = None


def no_exact_bytes(reason: str) -> VocabularyError:
    return VocabularyError(
        f"this tokenizer's tokens have no exact bytes, because {reason}; "
        "use a model with a byte-level or SentencePiece tokenizer"
    )
