"""Decimal numbers that are whole multiples of a step, tracked as a running remainder."""

from guided.engine.jit import inline
from guided.engine.kinds import DEAD

_POINT, _ZERO = b".0"
_MODULUS_BITS = 31


@inline
def _shifted(remainder: int, places: int, modulus: int) -> int:
    power = 10 % modulus
    while places:
        if places & 1:
            remainder = remainder * power % modulus
        power = power * power % modulus
        places >>= 1
    return remainder


@inline
def digits_to_finish(modulus: int, remainder: int, scale: int) -> int:
    """How many more digits make a multiple."""
    if scale >= 0:
        # The places past the point, left as zeros, supply factors of two and five.
        for prime in (2, 5):
            for _ in range(min(scale, _MODULUS_BITS)):
                if modulus % prime == 0:
                    modulus //= prime
        digits, room = 0, 1
        while -remainder % modulus >= room:
            remainder = remainder * 10 % modulus
            digits += 1
            room *= 10
        return digits
    digits = ~scale
    missing = -_shifted(remainder, digits, modulus) % modulus
    if missing == 0:
        return 0
    if digits < 10 and missing >= 10**digits:
        return DEAD
    while missing % 10 == 0:
        missing //= 10
        digits -= 1
    return digits


@inline
def after_byte(modulus: int, remainder: int, scale: int, byte: int) -> int:
    """The new scale and remainder, as `scale << 32 | remainder`, or -1."""
    if byte == _POINT:
        return ~scale << 32 | remainder if scale >= 0 else -1
    if scale == ~0:
        return scale << 32 | remainder if byte == _ZERO else -1
    return (scale + (scale < 0)) << 32 | (remainder * 10 + byte - _ZERO) % modulus
