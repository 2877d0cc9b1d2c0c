"""What holds for the native module as a whole."""

import numpy as np
import pytest
import torch
from native_sets import needs_native, on_each_set

from oarlock.kernels import native

POOLING = """
    import numpy as np
    from oarlock.paddle import fluid

    pooled = fluid.layers.sequence_pool(fluid.data("x", [-1, 64], lod_level=1), "sum")
    x = fluid.create_lod_tensor(np.ones((4000, 64), "float32"), [[1000] * 4], fluid.CPUPlace())

    def run():
        return fluid.Executor(fluid.CPUPlace()).run(feed={"x": x}, fetch_list=[pooled])[0].mean()
"""


@needs_native
def test_the_module_loads_with_every_set_that_torch_finds():
    found = {"AVX2": ["avx2"], "AVX512": ["avx2", "avx512"]}.get(torch.backends.cpu.get_cpu_capability(), [])
    assert {"baseline", *found} <= set(native.instruction_sets())
    assert native.can_run(torch.ones(1), None)


@needs_native
def test_the_twins_take_doubles_other_devices_and_the_tape():
    for x in (torch.ones(1).double(), torch.ones(1, device="meta"), torch.ones(1, requires_grad=True)):
        assert not native.can_run(torch.ones(1), x)


@on_each_set
@pytest.mark.parametrize(
    ("offsets", "out", "error", "words"),
    [
        ([0, 2, 5], torch.zeros(2, 3), ValueError, "from 0 to the number of rows"),
        ([-1, 2, 4], torch.zeros(2, 3), ValueError, "from 0 to the number of rows"),
        ([0, 9, 4], torch.zeros(2, 3), ValueError, "must not decrease"),
        ([], torch.zeros(2, 3), ValueError, "must be a list"),
        ([0, 2, 4], torch.zeros(1, 3), ValueError, "out has the wrong number of rows"),
        ([0, 2, 4], torch.zeros(2, 2), ValueError, "out has the wrong number of columns"),
        ([0, 2, 4], None, ValueError, "out must be a matrix"),
        ([0, 2, 4], torch.zeros(2, 3).double(), TypeError, "incompatible"),
    ],
)
def test_sizes_are_checked_before_anything_is_written(instruction_set, offsets, out, error, words):
    with native.using(instruction_set), pytest.raises(error, match=words):
        native.call("total", torch.ones(4, 3), np.array(offsets, "int64"), 0.0, 0.0, out)
    assert out is None or not out.any()


def test_with_no_module_a_program_runs_and_says_so_once(shell):
    script = f"""
    import sys
    sys.modules["oarlock.kernels._native_baseline"] = None
    {POOLING}
    print(run(), run())
    """
    result = shell("pool.py", files={"pool.py": script})
    assert result.stdout == "1000.0 1000.0\n"
    assert result.stderr.count("slower path") == 1 and len(result.stderr.splitlines()) == 2  # and the release


@needs_native
def test_a_forked_child_runs_after_its_parent_used_threads(shell):
    script = f"""
    import os, signal, torch
    {POOLING}
    torch.set_num_threads(2)
    run()
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(int(run() != 1000))
    print(os.wait()[1])
    """
    assert shell("fork.py", files={"fork.py": script}).stdout == "0\n"
