"""`fluid.transpiler`."""

from oarlock.frontend.execution.executor import memory_optimize, release_memory
from oarlock.paddle.fluid.transpiler import distribute_transpiler, ps_dispatcher
from oarlock.paddle.fluid.transpiler.distribute_transpiler import DistributeTranspiler, DistributeTranspilerConfig
from oarlock.paddle.fluid.transpiler.ps_dispatcher import HashName, RoundRobin
