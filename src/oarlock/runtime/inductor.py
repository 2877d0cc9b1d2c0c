"""The back end that hands a generated function to `torch.compile`."""

import torch

from oarlock.runtime.backends import Function


def compile_with_inductor(function: Function) -> Function:
    return torch.compile(function)
