"""Reading JSON's backslash escapes, so that two spellings of a name count as one name.

The text is taken to be well formed: whatever else constrains it sees to that.
"""

import numpy as np

from guided.engine.jit import inline, kernel

_BACKSLASH, _U = b"\\u"
SHORT_ESCAPES = np.arange(256, dtype=np.int64)
SHORT_ESCAPES[list(b"bfnrt")] = list(b"\b\f\n\r\t")
SHORT_LETTERS = np.array(list(b'"\\/bfnrt'), np.int64)

# An unfinished escape is `digits << 4 | bytes read`. A surrogate pair is one escape of 12 bytes.
_READ_BITS = 4
AFTER_BACKSLASH = 1


@kernel
def read_byte(escape: int, byte: int) -> int:
    """The escape that is still unfinished after this byte, or ~(UTF-8 bytes) once they are known.

    Those bytes are packed first byte lowest, under a 1 that marks their end.
    """
    read, digits = escape & (1 << _READ_BITS) - 1, escape >> _READ_BITS
    if read == 0:
        return AFTER_BACKSLASH if byte == _BACKSLASH else ~(0x100 | byte)
    if read == 1 and byte != _U:
        return ~(0x100 | int(SHORT_ESCAPES[byte]))
    if read in (1, 6, 7):
        return escape + 1
    digits = digits << 4 | ((byte & 15) + 9 * (byte >> 6)) & 15
    if read == 11:
        return ~_utf8(0x10000 + (digits >> 16 << 10 | digits & 0x3FF))
    if read == 5:
        if not 0xD800 <= digits < 0xDC00:
            return ~_utf8(digits)
        digits -= 0xD800
    return digits << _READ_BITS | read + 1


@inline
def _utf8(code: int) -> int:
    if code < 0x80:
        return 0x100 | code
    length = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    packed = 1
    for _ in range(length - 1):
        packed = packed << 8 | 0x80 | code & 0x3F
        code >>= 6
    return packed << 8 | 0xFF00 >> length & 0xFF | code
