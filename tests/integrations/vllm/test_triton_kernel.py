import numpy as np
import pytest
import torch

from guided.matching.triton_kernel import apply_on_cuda


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("width", "words"), [(1, 1), (33, 2), (5000, 157), (9000, 130), (70, 9)])
@pytest.mark.parametrize("step", [1, 2])
def test_the_kernel_forbids_exactly_the_cleared_bits(dtype, width, words, step):
    bitmask = np.random.default_rng(width).integers(-(2**31), 2**31, (3, words), np.int32)
    allowed = np.unpackbits(bitmask.view(np.uint8), axis=1, count=width, bitorder="little")
    memory = torch.randn(3, step * width + 5, generator=torch.Generator().manual_seed(0)).to(dtype)
    expected = memory.clone()
    expected[:, : step * width : step][torch.from_numpy(allowed == 0)] = -torch.inf
    apply_on_cuda(memory[:, : step * width : step], torch.from_numpy(bitmask))
    assert torch.equal(memory, expected)
