"""The options of 2.x's fleet."""

from typing import Any

from oarlock.errors import UnsupportedError, UnsupportedNameError
from oarlock.frontend.execution.compiled_program import BuildStrategy, ExecutionStrategy

_UNSUPPORTED = (
    "adaptive_localsgd asp auto auto_search dgc elastic fp16_allreduce heter_ccl_mode lamb lars "
    "localsgd pipeline qat semi_auto sharding sync_batch_norm tensor_parallel"
)
_CONFIGURED = (
    "a_sync adaptive_localsgd amp dgc gradient_merge gradient_scale hybrid lamb lars localsgd pipeline qat recompute "
    "sharding tensor_parallel"
)
_MODEL_DEGREES = ("mp_degree", "pp_degree", "sharding_degree", "sep_degree")
# These tuned Paddle's speed or its parameter servers.
_WITHOUT_EFFECT = {
    "a_sync": True,
    "conv_workspace_size_limit": 512,
    "cudnn_batchnorm_spatial_persistent": False,
    "cudnn_exhaustive_search": False,
    "find_unused_parameters": False,
    "fuse_all_reduce_ops": True,
    "fuse_grad_merge": False,
    "fuse_grad_size_in_MB": 32,
    "fuse_grad_size_in_num": 8,
    "hierarchical_allreduce_inter_nranks": 1,
    "last_comm_group_size_MB": 1.0,
    "nccl_comm_num": 1,
    "sync_nccl_allreduce": True,
    "use_hierarchical_allreduce": False,
    "without_graph_optimization": False,
}


class DistributedStrategy:
    """Data parallelism, with `gradient_merge`, and for static programs `amp`, `recompute` and a gradient scale.

    Raises: With any other way to train, such as `sharding`, `pipeline`, `localsgd` or `dgc`.
    """

    def __init__(self) -> None:
        vars(self).update(_WITHOUT_EFFECT, build_strategy=BuildStrategy(), execution_strategy=ExecutionStrategy())
        vars(self).update(dict.fromkeys([*_UNSUPPORTED.split(), "amp", "gradient_merge", "recompute"], False))
        vars(self).update({f"{name}_configs": {} for name in _CONFIGURED.split()})
        self.gradient_merge_configs = {"k_steps": 1, "avg": True}
        self.hybrid_configs = {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1}

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise UnsupportedNameError(f"DistributedStrategy has no option '{name}'")
        vars(self)[name] = {**vars(self)[name], **value} if name.endswith("_configs") else value

    def _check(self) -> None:
        options = vars(self)
        asked = [name for name in _UNSUPPORTED.split() if options[name]]
        asked += ["sync_batch_norm"] * bool(options["build_strategy"].sync_batch_norm)
        hybrid = options["hybrid_configs"]
        asked += [name for name in _MODEL_DEGREES if hybrid.get(name, 1) > 1]
        if asked:
            raise UnsupportedError(f"fleet supports plain data parallelism only, not the strategy's {asked[0]}")
