"""Applying a bitmask to logits in CPU memory. Floats of any width are moved as integers."""

from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir

from guided.engine.jit import array_of, entry, native

Bitmask = Annotated[Any, array_of("int32", 2, readonly=True)]


def _selector(lanes: int, bits: int) -> Callable[[int, int, int, int], None]:
    """Copies `lanes` logits, with `blank` for each whose bit in `word` is clear."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target, word, blank = arguments
        vector = ir.VectorType(ir.IntType(bits), lanes)
        chosen = builder.trunc(word, ir.IntType(lanes))
        chosen = builder.bitcast(chosen, ir.VectorType(ir.IntType(1), lanes))
        blanks = ir.Constant(vector, None)
        for lane in range(lanes):
            place = ir.Constant(ir.IntType(32), lane)
            blanks = builder.insert_element(blanks, builder.trunc(blank, vector.element), place)
        logits = builder.load(builder.inttoptr(source, vector.as_pointer()), align=1)
        destination = builder.inttoptr(target, vector.as_pointer())
        builder.store(builder.select(chosen, logits, blanks), destination, align=1)
        return context.get_dummy_value()

    @native(emit)
    def select(source: int, target: int, word: int, blank: int) -> None:
        raise TypeError("only kernels can follow an address")

    return select


_word_of_16, _word_of_32, _word_of_64 = (_selector(32, bits) for bits in (16, 32, 64))
_one_of_16, _one_of_32, _one_of_64 = (_selector(1, bits) for bits in (16, 32, 64))


@entry
def mask_logits(
    source: int, stride: int, target: int, width: int, size: int, blank: int, bitmask: Bitmask
) -> None:
    """Rows have `width` logits of `size` bytes, `stride` bytes apart. The target is the source, or
    has no gaps between its rows. Logits past the end of the bitmask are blanked."""
    in_place = source == target
    for row in range(len(bitmask)):
        words = bitmask[row]
        start = source + row * stride
        shift = 0 if in_place else target + row * width * size - start
        for at in range(width >> 5):
            word = words[at] if at < len(words) else 0
            here = start + at * 32 * size
            if word == -1 and in_place:
                continue
            if size == 4:
                if word:
                    _word_of_32(here, here + shift, word, blank)
                else:  # a constant word compiles to stores alone
                    _word_of_32(here, here + shift, 0, blank)
            elif size == 2:
                _word_of_16(here, here + shift, word, blank)
            else:
                _word_of_64(here, here + shift, word, blank)
        for column in range(width & ~31, width):
            word = words[column >> 5] >> (column & 31) if column >> 5 < len(words) else 0
            here = start + column * size
            if size == 4:
                _one_of_32(here, here + shift, word, blank)
            elif size == 2:
                _one_of_16(here, here + shift, word, blank)
            else:
                _one_of_64(here, here + shift, word, blank)
