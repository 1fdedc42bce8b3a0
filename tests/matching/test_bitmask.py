import numpy as np
import pytest

import guided
from guided.matching.bitmask import apply_with_torch, masked_copy

torch = pytest.importorskip("torch")


def random_case(width):
    rng = np.random.default_rng(width)
    bitmask = rng.integers(-(2**31), 2**31, (3, 4)).astype(np.int32)
    bitmask[0, :2] = 0, -1
    logits = rng.integers(-99, 99, (3, width)).astype(np.float32)
    expected = logits.copy()
    for row, token in np.ndindex(logits.shape):
        if token >= 128 or not int(bitmask[row, token // 32]) >> token % 32 & 1:
            expected[row, token] = -np.inf
    return logits, bitmask, expected.tolist()


@pytest.mark.parametrize("width", [1, 31, 100, 128, 170])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_refused_and_surplus_logits_become_minus_infinity(width, dtype):
    logits, bitmask, expected = random_case(width)
    tensor = torch.tensor(logits, dtype=getattr(torch, dtype))
    last_position = torch.stack([tensor, tensor], 1)[:, -1]
    arrays = [] if dtype == "bfloat16" else [logits.astype(dtype)]
    for scores in (tensor.clone(), last_position, *arrays):
        assert masked_copy(scores, bitmask).tolist() == expected
        assert scores.tolist() == logits.tolist()
        guided.apply_bitmask(scores, torch.from_numpy(bitmask))
        assert scores.tolist() == expected
    apply_with_torch(tensor, torch.from_numpy(bitmask))
    assert tensor.tolist() == expected


def test_one_row_needs_no_second_dimension():
    logits, bitmask, expected = random_case(100)
    guided.apply_bitmask(logits[1], bitmask[1:2])
    assert logits[1].tolist() == expected[1]


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        ([[0.0]], "not list"),
        (np.zeros((2, 8), np.int32), "floats"),
        (np.zeros((2, 2, 8)), "shape"),
        (np.zeros((3, 8)), "3 rows"),
        (np.zeros((2, 8))[:, ::2], "strided"),
        (torch.zeros(8).expand(2, 8), "strided"),
        (np.frombuffer(bytes(64), np.float32).reshape(2, 8), "read-only"),
    ],
)
def test_unusable_logits_get_a_clear_error(logits, message):
    with pytest.raises(guided.GuidedError, match=message):
        guided.apply_bitmask(logits, guided.new_bitmask(2, 8))
