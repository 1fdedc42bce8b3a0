"""GPT-2's alphabet, which writes each byte as one printable character."""

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_LATIN_1 = {
    **{byte: byte for byte in _PRINTABLE},
    **{0x100 + position: byte for position, byte in enumerate(_MOVED)},
    **dict.fromkeys(_MOVED, 0xFFFF),  # not in the alphabet, so they must not pass as Latin-1
}


def byte_level_spelling(piece: str) -> bytes:
    """A piece with any character from outside the alphabet is plain text."""
    try:
        return piece.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:
        return piece.encode()
