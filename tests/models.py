"""A small model, the ways to save it, and the models that the real releases saved."""

from pathlib import Path

import numpy as np
from recorded.harness import stored

from oarlock.paddle import fluid, static

L, io = fluid.layers, fluid.io
FIXTURES = Path(__file__).parent / "storage" / "saved"


def cases_of(name):
    """(feed, expected results) for each recorded run. A value with LoD is a LoDTensor."""
    with np.load(FIXTURES / name / "cases.npz") as arrays:
        runs = {}
        for key in sorted(arrays.files):
            case, role, variable = key.split(".", 2)
            values = runs.setdefault(int(case), {"feed": {}, "fetch": {}})[role]
            if (owner := variable.removesuffix(".lod0")) == variable:
                values[variable] = arrays[key]
            else:
                values[owner] = fluid.create_lod_tensor(values[owner], [np.diff(arrays[key])], fluid.CPUPlace())
    return [(run["feed"], list(run["fetch"].values())) for _, run in sorted(runs.items())]


class Model:
    def __init__(self, width=4, prefix="layer"):
        self.program, startup = fluid.Program(), fluid.Program()
        self.exe = fluid.Executor(fluid.CPUPlace())
        with fluid.program_guard(self.program, startup), fluid.unique_name.guard():
            hidden = L.fc(fluid.data("x", [None, 3]), width, name=f"{prefix}/first")
            self.output = L.fc(hidden, 2, name=f"{prefix}_second")
        self.exe.run(startup)
        self.parameters = self.program.all_parameters()

    def fill(self, value):
        for parameter in self.parameters:
            stored(parameter.name).set(np.full(parameter.shape, value, "float32"), fluid.CPUPlace())

    def values(self):
        return {value for parameter in self.parameters for value in np.array(stored(parameter.name)).flat}


def load_latest_checkpoint(model, folder):
    io.load_checkpoint(model.exe, folder, io.get_latest_checkpoint_serial(folder), model.program)


# name: (save, load, a file that holds weights)
WAYS = {
    "separate": (
        lambda m, folder: io.save_persistables(m.exe, folder, m.program),
        lambda m, folder: io.load_persistables(m.exe, folder, m.program),
        "layer_second.w_0",
    ),
    "combined": (
        lambda m, folder: io.save_params(m.exe, folder, m.program, "weights"),
        lambda m, folder: io.load_params(m.exe, folder, m.program, "weights"),
        "weights",
    ),
    "inference": (
        lambda m, folder: io.save_inference_model(folder, ["x"], [m.output], m.exe, m.program),
        lambda m, folder: io.load_inference_model(folder, m.exe),
        "layer_second.w_0",
    ),
    "prefix": (
        lambda m, folder: static.save_inference_model(
            f"{folder}/net", m.program.global_block().var("x"), m.output, m.exe, program=m.program
        ),
        lambda m, folder: static.load_inference_model(f"{folder}/net", m.exe),
        "net.pdiparams",
    ),
    "pickles": (
        lambda m, folder: fluid.save(m.program, f"{folder}/net"),
        lambda m, folder: fluid.load(m.program, f"{folder}/net"),
        "net.pdparams",
    ),
    "checkpoint": (
        lambda m, folder: io.save_checkpoint(m.exe, folder, 0, {"step": 5}, m.program, max_num_checkpoints=1),
        load_latest_checkpoint,
        "checkpoint_0/__model__/layer_second.w_0",
    ),
}
