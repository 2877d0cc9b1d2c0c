"""What the families of samples share: `L` for the layers, `P` for `paddle`, and ways to append an operator."""

import importlib

from recorded.harness import Sample, fixed, fluid, ints


class Lenient:
    """A module of a real release. A family has samples of several releases, so a missing name fails only if called."""

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return getattr(self._module, name, lambda *args, **kwargs: getattr(self._module, name)(*args, **kwargs))


L, P = fluid.layers, importlib.import_module(fluid.__name__.rpartition(".")[0])
if not fluid.__name__.startswith("oarlock"):
    L, P = Lenient(L), Lenient(P)


def bare(op_type, inputs, outputs, **attrs):
    """`outputs` is {slot: dtype}."""
    helper = fluid.layer_helper.LayerHelper(op_type)
    made = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in outputs.items()}
    helper.append_op(type=op_type, inputs=inputs, outputs=made, attrs=attrs)
    return list(made.values())


def named(x):
    """Paddle composes some layers of other operators, and so numbers their results otherwise."""
    return fluid.layers.scale(x, name="result")


def function_sample(build, *feeds, release="2.4", **options):
    """The copy hides the names of the temporaries, which differ where a function is composed otherwise."""

    def copied(*inputs):
        made = build(*inputs)
        with fluid.unique_name.guard("copy_"):
            return [fluid.layers.assign(each) for each in (made if isinstance(made, (list, tuple)) else [made])]

    return Sample(copied, *feeds, release=release, **options)


def functions(*names):
    return lambda *inputs: [getattr(P, name)(*inputs) for name in names]


def appending(op_type, inputs, outputs=("Out",), kept=1, **attrs):
    """`inputs` names the slot of each feed. A slot that is named twice gets a list."""

    def build(*feeds):
        block, slots, made = fluid.default_main_program().global_block(), {}, {}
        for slot, feed in zip(inputs.split(), feeds):
            slots.setdefault(slot, []).append(feed)
        results = [
            block.create_var(name=f"out{at}", dtype="uint8" if slot in ("Reserve", "DropoutState") else feeds[0].dtype)
            for at, slot in enumerate(outputs)
        ]
        for slot, result in zip(outputs, results):
            made.setdefault(slot, []).append(result)
        block.append_op(type=op_type, inputs=slots, outputs=made, attrs=attrs)
        return results[:kept]

    return build


def constant_weights():
    return fluid.ParamAttr(initializer=fluid.initializer.Constant(0.2))


def sample_of_2_4(build, *feeds, **options):
    return Sample(build, *feeds, release="2.4", **options)


def sizes(*values, dtype="int32"):
    return fixed(ints(*values, dtype=dtype))


def fed_operator(op_type, slots, outputs="Out", shown=1, **attrs):
    def build(*inputs):
        helper = fluid.layer_helper.LayerHelper(op_type)
        results = {slot: helper.create_variable_for_type_inference(inputs[0].dtype) for slot in outputs.split()}
        helper.append_op(type=op_type, inputs=dict(zip(slots.split(), inputs)), outputs=results, attrs=attrs)
        return list(results.values())[:shown]

    return build


def first_order(build, *feeds, **options):
    return Sample(build, *feeds, orders=1, **options)


def with_by_product(op_type, by_product):
    def build(x, y):
        made = bare(op_type, {"X": x, "Y": y}, {by_product: x.dtype, "Out": x.dtype})
        made[0].stop_gradient = True
        return made

    return build
