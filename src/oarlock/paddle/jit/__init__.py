"""`paddle.jit`: dygraph code as programs, and those programs in files."""

from oarlock.frontend.to_static.traced_layer import TracedLayer
from oarlock.frontend.to_static.translator import ProgramTranslator
from oarlock.paddle.fluid.dygraph import dygraph_to_static
from oarlock.paddle.jit._saving import save
from oarlock.paddle.jit._static_function import StaticFunction, not_to_static, to_static
from oarlock.paddle.jit._translated_layer import TranslatedLayer, load
