"""The rewriting of a program for several machines."""

from typing import Any, NoReturn

from oarlock.errors import UnsupportedError


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(
        f"{what} is for training on several machines, which oarlock does not support", "Use the script's local mode."
    )


class DistributeTranspilerConfig:
    slice_var_up = wait_port = sync_mode = True
    enable_dc_asgd = print_log = runtime_split_send_recv = half_async = completely_not_async = False
    geo_sgd_mode = use_hierarchical_allreduce = False
    split_method: Any = None
    collective_mode: str | None = None
    mode = "pserver"
    min_block_size = 8192
    geo_sgd_need_push_nums = 100
    nccl_comm_num = 1
    hierarchical_allreduce_inter_nranks = 0


class DistributeTranspiler:
    """Raises: each method does, because oarlock trains on one machine."""

    def __init__(self, config: DistributeTranspilerConfig | None = None) -> None:
        self.config = config or DistributeTranspilerConfig()

    def transpile(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse("DistributeTranspiler")

    get_trainer_program = get_pserver_program = get_pserver_programs = get_startup_program = transpile
