"""`paddle.static`: 2.x's spelling of static programs."""

from oarlock.frontend.backward import append_backward, gradients
from oarlock.frontend.execution.compiled_program import CompiledProgram
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.execution.strategies import BuildStrategy, ExecutionStrategy
from oarlock.frontend.layers.effects import py_func
from oarlock.frontend.layers.tensors import create_global_var, create_parameter
from oarlock.frontend.places import cpu_places, cuda_places, device_guard
from oarlock.frontend.readers.decorators import batch
from oarlock.frontend.saving.program_state import load, load_program_state, set_program_state
from oarlock.frontend.saving.variables import load_vars, save_vars
from oarlock.paddle.fluid import (
    ParallelExecutor,
    Program,
    Scope,
    Variable,
    default_main_program,
    default_startup_program,
    global_scope,
    name_scope,
    program_guard,
    scope_guard,
)
from oarlock.paddle.fluid.layers import accuracy, auc, exponential_decay
from oarlock.paddle.fluid.optimizer import ExponentialMovingAverage
from oarlock.paddle.static import amp, input, io, nn, sparsity
from oarlock.paddle.static._ctr import ctr_metric_bundle
from oarlock.paddle.static._hardware import *
from oarlock.paddle.static._reordered import Print, WeightNormParamAttr
from oarlock.paddle.static.input import InputSpec, data
from oarlock.paddle.static.io import *
