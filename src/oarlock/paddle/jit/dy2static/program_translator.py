"""`StaticFunction` and `ProgramTranslator`, where Paddle defines them from 2.5 on."""

from oarlock.frontend.to_static.programs import ConcreteProgram
from oarlock.frontend.to_static.static_function import StaticFunction, convert_to_static, unwrap_decorators
from oarlock.frontend.to_static.translator import ProgramTranslator, enable_to_static

__all__ = [
    "ConcreteProgram", "ProgramTranslator", "StaticFunction", "convert_to_static", "enable_to_static",
    "unwrap_decorators",
]  # fmt: skip
