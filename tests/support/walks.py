"""Random outputs under a guide's masks."""

import itertools

import guided


def random_walk(guide, rng, steps=30):
    """Random allowed tokens, and then the shortest ending. No mask on the way may be empty."""
    vocabulary, matcher, tokens = guide.vocabulary, guide.matcher(), []
    for _ in range(rng.randint(0, steps)):
        allowed = matcher.allowed_tokens()
        assert len(allowed) > 0
        token = int(allowed[rng.randrange(len(allowed))])
        if token in vocabulary.stop_tokens:
            continue
        assert matcher.advance(token)
        tokens.append(token)
    for token in matcher.ending():
        assert matcher.advance(token)
        tokens.append(token)
    assert matcher.can_stop
    return b"".join(map(vocabulary.token_bytes, tokens)).decode()


def texts_up_to(length, alphabet):
    return [
        "".join(characters)
        for size in range(length + 1)
        for characters in itertools.product(alphabet, repeat=size)
    ]


def toy_vocabulary(texts):
    """Its last id stops."""
    tokens = [text.encode() if isinstance(text, str) else text for text in texts]
    return guided.Vocabulary.from_bytes([*tokens, None], [len(tokens)])


def accepted_among(constraint, vocabulary, texts):
    try:
        guide = guided.compile(constraint, vocabulary)
    except guided.UnsatisfiableError:
        return set()
    return set(filter(guide.accepts, texts))
