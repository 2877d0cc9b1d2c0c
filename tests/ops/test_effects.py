"""Operators that reach outside the program. The printed layouts are what 1.8.5 and 2.4.2 wrote for these calls."""

import re
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock import settings
from oarlock.errors import ArgumentError, MismatchError, RunError, StorageError
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

L = fluid.layers
ONES = {"x": np.ones((1, 2), "float32")}


def rows(lod_level=0):
    return L.data("x", [2], lod_level=lod_level, stop_gradient=False)


def declared(name="y"):
    return fluid.default_main_program().current_block().create_var(name=name, shape=[-1, 2], dtype="float32")


def printed(capsys):
    return re.findall(r"data: (.*)", capsys.readouterr().out)


LAYOUTS = {
    "1.8": "TIME\thello\tThe place is:CPUPlace\nTensor[{}]\n\tshape: [3,2,]\n\tdtype: f\n\tLoD: [[ 0,1,3, ]]\n"
    "\tdata: {},{},{},\n",
    "2.4": "Variable: {}\n  - message: hello\n  - lod: {{{{0, 1, 3}}}}\n  - place: Place(cpu)\n  - shape: [3, 2]\n"
    "  - layout: NCHW\n  - dtype: float\n  - data: [{} {} {}]\n",
}


@pytest.mark.parametrize("release", LAYOUTS)
def test_print_writes_what_the_release_does(release, exe, mode, capsys):
    settings.configure(release=release)
    fluid.backward.append_backward(L.mean(L.Print(rows(1), message="hello", summarize=3)))
    values = np.array([[1, 1e-7], [1234567, 0], [0, 0]], "float32")
    exe.run(feed={"x": fluid.create_lod_tensor(values, [[1, 2]], fluid.CPUPlace())})
    forward = LAYOUTS[release].format("x", "1", "1e-07", "1.23457e+06")
    backward = LAYOUTS[release].format("print_x_0.tmp_0@GRAD", *["0.166667"] * 3)
    assert re.sub(r"(?m)^\d+", "TIME", capsys.readouterr().out) == forward + backward


@pytest.mark.parametrize(("phase", "data"), [("forward", ["1,1,"]), ("backward", ["0.5,0.5,"])])
def test_print_keeps_to_its_phase_and_its_count(phase, data, exe, mode, capsys):
    fluid.backward.append_backward(L.mean(L.Print(rows(), first_n=2, print_phase=phase)))
    for _ in range(3):
        exe.run(feed=ONES)
    assert printed(capsys) == data * 2


def test_print_leaves_out_what_is_switched_off(exe, capsys):
    L.Print(L.fill_constant([30], "bool", 1), -1, None, -1, False, False, False, False)
    exe.run()
    assert capsys.readouterr().out.splitlines()[1:] == ["\tdata: " + "1," * 30]


def test_constants_and_weights_are_printed_at_every_run(exe, mode, capsys):
    L.Print(L.fill_constant([1], "int64", 7))
    L.Print(L.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(3)) * 2)
    exe.run(fluid.default_startup_program())
    exe.run()
    exe.run()
    assert printed(capsys) == ["7,", "6,"] * 2


def test_effects_run_inside_bodies_that_nothing_reads(exe, mode, capsys):
    seen = []

    def step(count):
        L.cond(count > 0, lambda: L.py_func(lambda n: seen.append(np.array(n).item()), count, None))
        L.Print(count)
        return count + 1

    L.while_loop(lambda count: count < 3, step, [L.fill_constant([1], "int64", 0)])
    exe.run()
    assert (seen, printed(capsys)) == ([1, 2], ["0,", "1,", "2,"])


def test_a_gradient_is_printed_inside_a_loop(exe, mode, capsys):
    def step(count, x):
        return count + 1, L.Print(x, print_phase="backward") * 2

    _, out = L.while_loop(lambda count, x: count < 2, step, [L.fill_constant([1], "int64", 0), rows() * 1])
    fluid.backward.append_backward(L.reduce_sum(out))
    exe.run(feed=ONES)
    assert printed(capsys) == ["2,2,", "4,4,"]


def test_a_compiled_function_prints_at_every_call(capsys):
    compiled = oarlock.compile(lambda x: L.Print(x * 2, print_phase="forward") + 1)
    with dygraph.guard():
        results = [compiled(dygraph.to_variable(np.float32([n]))).numpy().item() for n in range(3)]
    assert (results, printed(capsys)) == ([1, 3, 5], ["0,", "2,", "4,"])


def test_py_func_without_inputs_runs_anew_each_time(exe, mode):
    numbers = iter(range(9))
    out = L.py_func(lambda: np.full((1, 2), next(numbers), "float32"), None, declared()) * 2
    assert [exe.run(fetch_list=[out])[0][0, 0] for _ in range(3)] == [0, 2, 4]


def test_py_func_shares_no_memory_with_the_run(exe, mode):
    kept = np.zeros((1, 2), "float32")

    def meddle(tensor):
        tensor._set_float_element(0, 9)
        return kept

    x = rows()
    L.py_func(meddle, x, declared())
    L.py_func(lambda: kept.fill(5), None, None)
    after, y = exe.run(feed=ONES, fetch_list=[x * 1, "y"])
    assert (after.tolist(), y.tolist()) == ([[1, 1]], [[0, 0]])


def test_py_func_without_a_backward_function_stops_the_gradient(exe):
    x = rows()
    (gradient,) = fluid.gradients(L.py_func(lambda x: np.array(x) * 3, x, declared()) * x, x)
    assert exe.run(feed=ONES, fetch_list=[gradient])[0].tolist() == [[3, 3]]


def test_the_exception_of_a_function_reaches_the_caller(exe, mode):
    L.py_func(lambda x: {}["absent"], rows(), None)
    with pytest.raises(KeyError, match="absent"):
        exe.run(feed=ONES)


@pytest.mark.parametrize(
    ("forward", "backward", "message"),
    [
        (lambda x: None, lambda *_: None, "1 variables in out, but its function returned 0"),
        (lambda x: x, lambda *_: (None, None), "1 inputs, but backward_func returned 2"),
        (lambda x: x, lambda *_: np.ones(3), r"shape \[3\] for 'x', which has \[1, 2\]"),
    ],
)
def test_wrong_results_are_named(forward, backward, message, exe):
    fluid.backward.append_backward(L.mean(L.py_func(forward, rows(), declared(), backward)))
    with pytest.raises(RunError, match=f"test_effects.py.*{message}"):
        exe.run(feed=ONES)


def test_wrong_arguments_are_named():
    x = rows()
    with pytest.raises(ArgumentError, match="shape of 'create_tensor_0'"):
        L.py_func(print, x, L.create_tensor("float32"))
    with pytest.raises(ArgumentError, match="cannot skip 'z'"):
        L.py_func(print, x, declared(), print, declared("z"))
    with pytest.raises(ArgumentError, match="print_phase must be"):
        L.Print(x, print_phase="sideways")
    assert not fluid.default_main_program().global_block().ops


def file_op(op_type, inputs, outputs, path, **attrs):
    fluid.default_main_program().global_block().append_op(op_type, inputs, outputs, {"file_path": str(path), **attrs})


def test_load_reads_the_file_anew_at_each_run(exe, mode, tmp_path):
    with fluid.program_guard(saving := fluid.Program()):
        file_op("save", {"X": rows()}, {}, tmp_path / "new" / "x")
    L.load(declared("y"), tmp_path / "new" / "x")
    L.load(declared("half"), tmp_path / "new" / "x", load_as_fp16=True)
    for number in (1, 2):
        exe.run(saving, feed={"x": ONES["x"] * number})
        y, half = exe.run(fetch_list=["y", "half"])
        assert (y.tolist(), half.tolist(), half.dtype) == ([[number] * 2], [[number] * 2], "float16")


def test_load_reads_what_a_real_release_saved(exe):
    saved = Path(__file__).parents[1] / "storage" / "saved" / "mlp" / "saved" / "fc_0.b_0"
    L.load(declared(), saved)
    (bias,) = exe.run(fetch_list=["y"])
    assert bias.size and saved.read_bytes().endswith(bias.tobytes())


def test_files_that_do_not_fit_are_named(exe, tmp_path):
    def run(op_type, inputs=(), outputs=(), name="two", **attrs):
        with fluid.program_guard(fluid.Program()):
            slots = {"X": [L.ones([2], "float32") for _ in inputs]} if inputs else {}
            file_op(op_type, slots, {"Out": list(map(declared, outputs))} if outputs else {}, tmp_path / name, **attrs)
            exe.run()

    run("save_combine", "ab")
    before = (tmp_path / "two").read_bytes()
    with pytest.raises(StorageError, match="overwrite is off"):
        run("save", "a", overwrite=False)
    with pytest.raises(MismatchError, match=r"holds more than 1 tensors.* expects 1"):
        run("load", outputs="a")
    with pytest.raises(MismatchError, match=r"holds 2 tensors.* expects 3"):
        run("load_combine", outputs="abc")
    with pytest.raises(FileNotFoundError, match=r"test_effects\.py.*absent"):
        run("load", outputs="a", name="absent")
    assert (tmp_path / "two").read_bytes() == before


def test_a_loaded_program_writes_no_file(exe, tmp_path):
    file_op("save", {"X": L.ones([2], "float32")}, {}, tmp_path / "x")
    loaded = fluid.Program.parse_from_string(fluid.default_main_program().desc.serialize_to_string())
    with pytest.raises(RunError, match="program that was loaded"):
        exe.run(loaded)
    assert not list(tmp_path.iterdir())


def test_py_func_is_differentiated_at_each_step_of_a_loop(exe, mode):
    def step(count, x):
        return count + 1, L.py_func(np.square, x, declared(), lambda x, y, d_y: 2 * np.array(x) * np.array(d_y))

    x = rows()
    _, out = L.while_loop(lambda count, x: count < 2, step, [L.fill_constant([1], "int64", 0), x * 1])
    (gradient,) = exe.run(feed={"x": np.float32([[1, 2]])}, fetch_list=fluid.gradients(out, x))
    assert gradient.tolist() == [[4, 32]]


def test_effects_run_on_each_place(exe, mode, capsys):
    loss = L.mean(L.fc(L.py_func(lambda x: x, L.Print(rows(), print_phase="forward"), declared()), 1))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe.run(fluid.default_startup_program())
    compiled = fluid.CompiledProgram(fluid.default_main_program())
    exe.run(compiled.with_data_parallel(loss.name, places=fluid.cpu_places(2)), {"x": np.float32([[1, 2], [3, 4]])})
    assert printed(capsys) == ["1,2,", "3,4,"]
