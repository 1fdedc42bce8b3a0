"""How models cut text into words before merging. Rank files and GGUF leave this to code."""

_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _caseless_words(digits: str, marks: str = "") -> str:
    word, symbols = rf"{_LEAD}[\p{{L}}{marks}]+", rf" ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n]*"
    return "|".join([_ENDINGS, word, digits, symbols, _SPACES])


def _cased_words(digits: str, ending: str = "") -> str:
    words = [f"{_LEAD}{_UPPER}*{_LOWER}+{ending}", f"{_LEAD}{_UPPER}+{_LOWER}*{ending}"]
    return "|".join([*words, digits, r" ?[^\s\p{L}\p{N}]+[\r\n/]*", _SPACES])


LLAMA_3 = _caseless_words(r"\p{N}{1,3}")
LLAMA_4 = _cased_words(r"\p{N}{1,3}", f"{_ENDINGS}?")
_TEKKEN = _cased_words(r"\p{N}")
_GPT_2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_CJK = "[一-龥ࠀ-一가-퟿]+"

# Models made with tiktoken take a word whole if it is a token, whatever the merges would give.
WHOLE_WORDS_FIRST = [[LLAMA_3], [LLAMA_4], [_TEKKEN]]

_FAMILIES = {
    "llama3 llama-v3 llama-bpe falcon3 dbrx smaug-bpe chatglm-bpe glm4 lfm2": [LLAMA_3],
    "llama4 gpt-4o minimax-m2": [LLAMA_4],
    "tekken": [_TEKKEN],
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan": [_caseless_words(r"\p{N}")],
    "qwen35": [_caseless_words(r"\p{N}", r"\p{M}")],
    "starcoder refact command-r smollm codeshell exaone": [r"\p{N}", _GPT_2],
    "falcon": [r"[\p{P}$+<=>^~|`]+", _GPT_2, "[0-9]{3}"],
    "deepseek-coder": [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK, r"\p{N}"],
    "deepseek-llm": [
        r"[\r\n]",
        r"\s?[\p{Lu}\p{Ll}\p{Lt}]+",
        r"\s?[!-/:-~！-／：-～‘-‟　-。]+",
        r"\s+\z",
        _CJK,
        r"\p{N}+",
    ],
    "deepseek-v3": [
        r"\p{N}{1,3}",
        "[一-龥぀-ヿ]+",
        r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
        + _SPACES,
    ],
}


def gguf_patterns(family: str) -> list[str]:
    """The patterns to apply in turn, for a value of `tokenizer.ggml.pre`."""
    return next((p for names, p in _FAMILIES.items() if family in names.split()), [_GPT_2])
