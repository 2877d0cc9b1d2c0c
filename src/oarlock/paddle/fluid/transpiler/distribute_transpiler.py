"""The rewriting of a program for several trainers."""

from collections.abc import Sequence
from typing import NoReturn

from oarlock.distributed import job
from oarlock.errors import ArgumentError, ArgumentTypeError, RunError, UnsupportedError
from oarlock.frontend.fleet.roles import refuse_parameter_servers
from oarlock.ir.defaults import default_main_program, default_startup_program
from oarlock.ir.program import Program
from oarlock.transforms.workers import share_gradients, share_parameters


class DistributeTranspilerConfig:
    slice_var_up = wait_port = sync_mode = True
    enable_dc_asgd = print_log = runtime_split_send_recv = half_async = completely_not_async = False
    geo_sgd_mode = use_hierarchical_allreduce = False
    split_method: type | None = None
    collective_mode: str | None = None
    mode = "pserver"
    min_block_size = 8192
    geo_sgd_need_push_nums = 100
    nccl_comm_num = 1
    hierarchical_allreduce_inter_nranks = 0


class DistributeTranspiler:
    """Rewrites a program for several trainers.

    In `nccl2` mode, run the result as a CompiledProgram with `num_trainers`. In `collective` mode any executor will do.

    Raises: In parameter-server mode, which is the default, and for `local_sgd`.
    """

    def __init__(self, config: DistributeTranspilerConfig | None = None) -> None:
        self.config = config or DistributeTranspilerConfig()
        self.origin_program: Program | None = None

    def transpile(
        self,
        trainer_id: int,
        program: Program | None = None,
        pservers: str = "127.0.0.1:6174",
        trainers: int | str | Sequence[str] = 1,
        sync_mode: bool = True,
        startup_program: Program | None = None,
        current_endpoint: str = "127.0.0.1:6174",
    ) -> None:
        mode = self.config.mode
        if mode == "pserver":
            refuse_parameter_servers("DistributeTranspiler's pserver mode")
        if mode not in ("nccl2", "collective"):
            raise ArgumentError(f"the mode must be nccl2 or collective, but got {mode!r}")
        if mode == "collective" and self.config.collective_mode != "grad_allreduce":
            raise UnsupportedError(
                f"collective_mode supports only 'grad_allreduce', not {self.config.collective_mode!r}"
            )
        if not isinstance(trainers, (str, list, tuple)):
            raise ArgumentTypeError(
                f"in {mode} mode, trainers is their endpoints with commas between, not {trainers!r}"
            )
        endpoints = trainers.split(",") if isinstance(trainers, str) else trainers
        job.declare(trainer_id, endpoints)
        self.origin_program = program or default_main_program()
        if mode == "collective" and len(endpoints) > 1:
            share_gradients(self.origin_program, 1 / len(endpoints))
            share_parameters(startup_program or default_startup_program())

    def get_trainer_program(self, wait_port: bool = True) -> Program:
        if self.origin_program is None:
            raise RunError("call transpile before get_trainer_program")
        return self.origin_program

    def get_pserver_program(self, *args: object, **kwargs: object) -> NoReturn:
        refuse_parameter_servers("a server's program")

    get_pserver_programs = get_startup_program = get_pserver_program
