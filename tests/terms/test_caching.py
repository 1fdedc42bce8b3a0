from guided.terms.caching import cached_by_size
from guided.terms.program import Program


@cached_by_size
def literal_of(size):
    program = Program()
    return program.finish(program.literal(b"x" * size))


def test_large_fragments_push_out_what_many_small_ones_do_not():
    first = literal_of(1)
    for size in range(2, 500):
        literal_of(size)
    assert literal_of(1) is first
    for size in range(5):
        literal_of(1_000_000 + size)
    assert literal_of(1) is not first
