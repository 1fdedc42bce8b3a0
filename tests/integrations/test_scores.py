import torch

from guided.integrations.scores import Recycler


def test_memory_is_reused_only_once_nobody_holds_it():
    recycler, scores = Recycler(), torch.zeros(8, 65_536)
    first = recycler.empty_like(scores)
    address, row = first.data_ptr(), first[3]
    del first
    second = recycler.empty_like(scores)
    assert second.data_ptr() != address and second.shape == scores.shape
    del row
    assert recycler.empty_like(scores).data_ptr() == address
