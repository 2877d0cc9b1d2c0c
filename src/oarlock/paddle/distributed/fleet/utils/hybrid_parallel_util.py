"""The two exchanges of data parallelism, for programs that make them by hand."""

from collections.abc import Iterable

from oarlock.distributed import job
from oarlock.eager import workers
from oarlock.eager.tensor import VarBase
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.dygraph.parallel import sync_params_buffers
from oarlock.paddle.distributed.fleet.base.topology import HybridCommunicateGroup


def fused_allreduce_gradients(parameter_list: Iterable[VarBase], hcg: HybridCommunicateGroup | None) -> None:
    """Averages the gradients over the workers, as `DataParallel` does outside `no_sync`."""
    if (count := job.current().size) > 1:
        workers.sum_gradients([each for each in parameter_list if not each.stop_gradient], count)


def broadcast_dp_parameters(model: Layer, hcg: HybridCommunicateGroup) -> None:
    sync_params_buffers(model, hcg.get_data_parallel_group())
