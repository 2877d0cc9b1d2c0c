"""`paddle.jit`: dygraph code as programs, and those programs in files."""

from oarlock.frontend.to_static.logs import set_code_level, set_verbosity
from oarlock.frontend.to_static.static_function import StaticFunction
from oarlock.frontend.to_static.translator import ProgramTranslator, enable_to_static
from oarlock.paddle.fluid.dygraph import dygraph_to_static
from oarlock.paddle.jit import api, dy2static, translated_layer
from oarlock.paddle.jit.api import *
from oarlock.paddle.jit.translated_layer import TranslatedLayer
