"""Custom gradients, backward passes from several tensors, and Jacobians."""

from oarlock.frontend.dygraph.base import grad
from oarlock.frontend.dygraph.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock.paddle.autograd.autograd import hessian, jacobian
from oarlock.paddle.autograd.backward_mode import backward, saved_tensors_hooks
from oarlock.paddle.autograd.py_layer import PyLayer, PyLayerContext

__all__ = ["PyLayer", "PyLayerContext", "backward", "hessian", "jacobian", "saved_tensors_hooks"]

EagerPyLayer, EagerPyLayerContext = PyLayer, PyLayerContext
