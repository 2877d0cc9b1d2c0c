"""What the collective fleets of 1.x and 2.x share."""

from collections.abc import Sequence
from typing import Any, NoReturn

from oarlock.distributed import collectives, job
from oarlock.errors import ArgumentTypeError, RunError
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.fleet.roles import RoleMakerBase, refuse_parameter_servers
from oarlock.frontend.saving import inference_model, variables
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program


class Fleet:
    def __init__(self) -> None:
        self._role_maker: RoleMakerBase | None = None
        self._origin_program: Program | None = None

    def init(self, role_maker: RoleMakerBase | None = None) -> "Fleet | None":
        if not isinstance(role_maker, RoleMakerBase):
            raise ArgumentTypeError(
                f"fleet.init takes a role maker, such as PaddleCloudRoleMaker(is_collective=True), not {role_maker!r}"
            )
        role_maker.generate_role()
        self._role_maker = role_maker
        return None

    def _job(self) -> job.Job:
        if self._role_maker is None:
            raise RunError("call fleet.init first")
        return job.current()

    def worker_index(self) -> int:
        return self._job().rank

    def worker_num(self) -> int:
        return self._job().size

    def is_first_worker(self) -> bool:
        return self.worker_index() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def worker_endpoints(self, to_string: bool = False) -> str | list[str]:
        return ",".join(self._job().endpoints) if to_string else list(self._job().endpoints)

    def barrier_worker(self) -> None:
        collectives.barrier()

    def split_files(self, files: Sequence[str]) -> list[str]:
        """Returns this worker's share of the files. If they do not divide evenly, the first workers get one more."""
        if not isinstance(files, list):
            raise ArgumentTypeError(f"files must be a list, but got {type(files).__name__}")
        rank, (each, left) = self.worker_index(), divmod(len(files), self.worker_num())
        start = rank * each + min(rank, left)
        return files[start : start + each + (rank < left)]

    def init_worker(self, *args: object) -> None:
        """Does nothing, as in Paddle's collective mode."""

    stop_worker = init_worker

    def init_server(self, *args: object, **kwargs: object) -> NoReturn:
        refuse_parameter_servers("running a server")

    run_server = init_server

    def save_persistables(
        self,
        executor: Executor,
        dirname: PathLike,
        main_program: Program | None = None,
        filename: PathLike | None = None,
    ) -> None:
        variables.save_persistables(executor, dirname, main_program or self._origin_program, filename)

    def save_inference_model(
        self,
        executor: Executor,
        dirname: PathLike,
        feeded_var_names: Any = None,
        target_vars: Any = None,
        main_program: Program | None = None,
        export_for_deployment: bool = True,
    ) -> None:
        program = main_program or self._origin_program
        inference_model.save_inference_model(
            dirname, feeded_var_names, target_vars, executor, program, export_for_deployment=export_for_deployment
        )


class DistributedOptimizer:
    """Wraps an optimizer and forwards every attribute to it. Subclasses override `minimize`."""

    def __init__(self, optimizer: Any, strategy: Any, fleet: Fleet) -> None:
        self._optimizer, self._strategy, self._fleet = optimizer, strategy, fleet

    def __getattr__(self, name: str) -> Any:
        if name == "_optimizer":
            raise AttributeError(name)
        return getattr(self._optimizer, name)
