"""A byte vocabulary with named control tokens, and outputs fed through masks token by token."""

from functools import cache

import guided
from guided.constraints.base import Control


@cache
def vocabulary_with(*names):
    """Every byte, and these control tokens."""
    import tokenizers

    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    ids = {symbol: token for token, symbol in enumerate(alphabet)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|end|>", *names])
    return guided.Vocabulary.load(tokenizer, stop_tokens=[256])


def takes(guide, tokens):
    """Whether each token is in its mask, and the output may stop after the last."""
    matcher = guide.matcher()
    for token in tokens:
        if token not in matcher.allowed_tokens():
            return False
        assert matcher.advance(token)
    return matcher.can_stop


def takes_prompt(guide, text):
    """As `takes`, for a text in which control tokens are spelled by name."""
    return takes(guide, guide.vocabulary.encode_prompt(text))


def output_of(vocabulary, tokens):
    output, run = [], []
    for token in tokens:
        if vocabulary.token_bytes(token) is None:
            output += [vocabulary.decode(run)] if run else []
            output.append(Control(token, vocabulary.control_name(token)))
            run = []
        else:
            run.append(token)
    return [*output, vocabulary.decode(run)] if run else output
