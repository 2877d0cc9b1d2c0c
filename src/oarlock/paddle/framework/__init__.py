"""The top level of 2.x, apart from its tensor functions and dtypes: places, seeds and gradient recording."""

from typing import TYPE_CHECKING

from oarlock.frontend.default_dtype import get_default_dtype, set_default_dtype
from oarlock.frontend.dygraph import parallel
from oarlock.frontend.dygraph.base import grad
from oarlock.frontend.dygraph.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock.frontend.layers.tensors import create_parameter
from oarlock.frontend.mode import in_dygraph_mode as in_dynamic_mode
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    IPUPlace,
    MLUPlace,
    NPUPlace,
    XPUPlace,
    get_device,
    set_device,
)
from oarlock.paddle.device import (
    get_cudnn_version,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_ipu,
    is_compiled_with_mlu,
    is_compiled_with_npu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from oarlock.paddle.fluid import core
from oarlock.paddle.fluid.core import VarBase
from oarlock.paddle.fluid.dygraph.base import disable_dygraph as enable_static
from oarlock.paddle.fluid.dygraph.base import enable_dygraph as disable_static
from oarlock.paddle.fluid.framework import (
    Block,
    Parameter,
    Program,
    _create_tensor,
    _current_expected_place,
    _current_expected_place_,
    _dygraph_tracer,
    _get_paddle_place,
    _in_legacy_dygraph,
    _non_static_mode,
    _varbase_creator,
    convert_np_dtype_to_dtype_,
    disable_signal_handler,
    dygraph_not_support,
    dygraph_only,
    in_dygraph_mode,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    switch_main_program,
    switch_startup_program,
    use_pir_api,
)
from oarlock.paddle.fluid.layer_helper import LayerHelper
from oarlock.paddle.framework.random import get_cuda_rng_state, get_rng_state, seed, set_cuda_rng_state, set_rng_state

if TYPE_CHECKING:  # the functions are declared to return a Variable, which must fit a user's `x: paddle.Tensor`
    from oarlock.ir.variable import Variable as Tensor
else:
    from oarlock.eager.tensor import VarBase as Tensor

__all__ = [
    "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "CustomPlace", "DataParallel", "IPUPlace", "MLUPlace", "NPUPlace",
    "ParamAttr", "Tensor", "XPUPlace", "create_parameter", "disable_signal_handler", "enable_grad",
    "get_cuda_rng_state", "get_cudnn_version", "get_default_dtype", "get_device", "get_rng_state", "grad",
    "in_dynamic_mode", "is_compiled_with_cinn", "is_compiled_with_cuda", "is_compiled_with_ipu", "is_compiled_with_mlu",
    "is_compiled_with_npu", "is_compiled_with_rocm", "is_compiled_with_xpu", "is_grad_enabled", "no_grad", "seed",
    "set_cuda_rng_state", "set_default_dtype", "set_device", "set_grad_enabled", "set_rng_state",
]  # fmt: skip


class DataParallel(parallel.DataParallel):
    """Trains a layer on several workers. `backward` averages the gradients as in 2.x, whichever release is emulated."""

    _is_automatic = True
