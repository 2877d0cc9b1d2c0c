import pytest
import torch
from native_sets import assert_twins_agree, on_each_set, seeded, sequences_with

from oarlock.kernels.sequence import segments


@on_each_set
@pytest.mark.parametrize("width", [1, 7, 16, 37, 300])
@pytest.mark.parametrize("lengths", [[1], [0, 0], [0, 3, 0, 1, 9, 0], [40, 150, 2, 77]])
def test_pooling_matches_its_twin(instruction_set, width, lengths):
    sequences = sequences_with(lengths)
    x, d_out = seeded(sum(lengths), width).round(decimals=1), seeded(len(lengths), width)  # with ties

    def pooled():
        peaks, winners = segments.largest(x, sequences, 1.5)
        totals = [segments.total(x, sequences, power, 1.5) for power in segments.POWERS.values()]
        gradients = [segments.total_grad(d_out, sequences, power) for power in segments.POWERS.values()]
        return peaks, winners, segments.largest_grad(d_out, sequences, winners), *totals, *gradients

    assert_twins_agree(instruction_set, pooled)


@on_each_set
def test_the_largest_of_special_values_matches_its_twin(instruction_set):
    nan, inf = float("nan"), float("inf")
    x = torch.tensor([[1, nan, -inf, 0], [nan, 2, -inf, inf], [3, nan, -inf, inf]])
    assert_twins_agree(instruction_set, lambda: segments.largest(x, sequences_with([3]), 0))
