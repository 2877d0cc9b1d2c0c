"""Each translation is made from one input, and must give what Paddle 1.8.5 gave eagerly for all of them."""

import pytest
from recorded import translated
from recorded.compare import expected_of
from recorded.translated import INPUTS, SAMPLES, assert_close

from oarlock.paddle import fluid
from oarlock.paddle.fluid.dygraph import ProgramTranslator, declarative, dygraph_to_static_func, guard, to_variable

pytestmark = pytest.mark.parametrize("name", SAMPLES)


@pytest.fixture(autouse=True)
def fresh_translator():
    ProgramTranslator.reset()


def check_program(name, exe, inputs, outputs):
    fetches = [*translated.listed(outputs), *fluid.gradients(translated.loss_of(outputs), inputs[0])]
    exe.run(fluid.default_startup_program())
    for given, expected in zip(INPUTS, expected_of("translated")[name]):
        got = exe.run(feed={variable.name: each for variable, each in zip(inputs, given)}, fetch_list=fetches)
        assert_close(got, [*expected["outputs"], expected["gradient"]])


def test_a_declarative_call_gives_the_eager_results(name):
    with guard():
        function = declarative(SAMPLES[name]())
        for given, expected in list(zip(INPUTS, expected_of("translated")[name])) * 2:
            got = translated.observe(function, *given)
            assert_close([*got["outputs"], got["gradient"]], [*expected["outputs"], expected["gradient"]])


def test_the_program_takes_every_path(name, exe):
    with guard():
        x = to_variable(INPUTS[0][0])
        x.stop_gradient = False
        main, startup, inputs, outputs = ProgramTranslator().get_program(SAMPLES[name](), x, INPUTS[0][1])
    with fluid.program_guard(main, startup):
        check_program(name, exe, inputs, outputs)


def test_a_static_function_appends_to_the_current_program(name, exe):
    x, n = fluid.data("x", [None, 3]), fluid.data("n", [1], "int64")
    x.stop_gradient = False
    check_program(name, exe, [x, n], dygraph_to_static_func(eager(name))(x, n))


def eager(name):
    with guard():
        return SAMPLES[name]()


def test_the_saved_model_takes_every_path(name, tmp_path):
    with guard():
        function = declarative(SAMPLES[name]())
        function(*INPUTS[1])
        ProgramTranslator().save_inference_model(tmp_path)
    translated.check_saved(tmp_path, name)
