"""`paddle.static`: 2.x's spelling of static programs."""

from oarlock.frontend.backward import append_backward
from oarlock.frontend.places import device_guard
from oarlock.paddle.batch import batch
from oarlock.paddle.fluid import (
    BuildStrategy,
    CompiledProgram,
    ExecutionStrategy,
    Executor,
    ParallelExecutor,
    Program,
    Scope,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    load,
    load_program_state,
    name_scope,
    program_guard,
    scope_guard,
    set_program_state,
)
from oarlock.paddle.fluid.io import load_vars, save_vars
from oarlock.paddle.fluid.layers import accuracy, auc, create_global_var, create_parameter, exponential_decay
from oarlock.paddle.fluid.layers._effects import py_func
from oarlock.paddle.fluid.optimizer import ExponentialMovingAverage
from oarlock.paddle.static import amp, input, io, nn, sparsity
from oarlock.paddle.static._ctr import ctr_metric_bundle
from oarlock.paddle.static._hardware import *
from oarlock.paddle.static._reordered import Print, WeightNormParamAttr
from oarlock.paddle.static.input import InputSpec, data
from oarlock.paddle.static.io import *
