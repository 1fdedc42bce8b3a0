"""The wire format of Protocol Buffers, as far as SentencePiece's models use it."""

from collections.abc import Iterator
from typing import Any

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def read_fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number, with an integer for a varint and bytes for anything else."""
    position, end = 0, len(message)
    while position < end:
        tag, position = _read_varint(message, position)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            value, position = _read_varint(message, position)
            yield number, value
            continue
        if wire_type == _SIZED:
            size, position = _read_varint(message, position)
        else:
            size = _FIXED_SIZES[wire_type]
        position += size
        if position > end:
            raise ValueError("it is cut short")
        yield number, message[position - size : position]


def write_field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _write_varint(number << 3 | _VARINT) + _write_varint(value)
    return _write_varint(number << 3 | _SIZED) + _write_varint(len(value)) + value


def write_fixed32(number: int, value: bytes) -> bytes:
    return _write_varint(number << 3 | 5) + value


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    if (value := message[position]) < 0x80:
        return value, position + 1
    value = 0
    for length, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return value, position + length + 1
    raise ValueError("a number has no end")


def _write_varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _write_varint(value >> 7)
