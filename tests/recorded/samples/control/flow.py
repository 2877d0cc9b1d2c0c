from recorded.harness import Sample, constant, fixed, fluid, ints, ragged, rand
from recorded.samples._operators import P, sample_of_2_4

L, flow = fluid.layers, fluid.layers.control_flow
ROWS, STEPS = rand(4, 3), fixed(rand(3, 2, 2))
SENTENCES, PARAGRAPHS = ragged(rand(7, 2), [2, 4, 1]), ragged(rand(8, 2), [1, 3, 2], [2, 1, 1, 2, 1, 1])
YES, NO = ints(1), ints(0)
static = getattr(P, "static", None)


def sample(build, *feeds, **options):
    """The names of the variables inside a body are not Paddle's, so the outputs get names of their own."""

    def renamed(*inputs):
        outputs = L.utils.flatten(build(*inputs))
        numbers = [L.cast(x, "int32") if x.dtype == fluid.core.VarDesc.VarType.BOOL else x for x in outputs]
        return [L.scale(x, name=f"out{position}") for position, x in enumerate(numbers)]

    return Sample(renamed, *feeds, **{"orders": 1, **options})


def count(value):
    return L.fill_constant([1], "int64", value)


def repeat(times, body):
    step, limit = count(0), count(times)
    going = L.less_than(step, limit)
    with L.While(going).block():
        body(step)
        L.less_than(L.increment(step), limit, cond=going)


def through_an_array(x, times=3):
    history = L.array_write(x, count(0))

    def body(step):
        following = L.increment(step, in_place=False)
        L.array_write(L.fc(L.array_read(history, step), 3, act="tanh"), following, history)

    repeat(times, body)
    return L.array_read(history, count(times)), L.array_length(history)


def in_place(x, times=3):
    state = x * 2
    repeat(times, lambda step: L.assign(L.fc(state, 3, act="tanh") * state, state))
    return state


def nested_loops(x):
    state = x * 2

    def outer(step):
        repeat(2, lambda _: L.assign(L.sin(state) + x, state))
        L.assign(L.cond(step < count(1), lambda: L.fc(state, 3), lambda: state * x), state)

    repeat(3, outer)
    return state


def functional(x):
    def body(step, states):
        return step + 1, {"a": states["a"] * x, "b": [states["b"][0] + L.fc(states["a"], 3)]}

    return L.while_loop(lambda step, _: step < count(3), body, [count(0), {"a": x + 1, "b": [x * 3]}])


def overwriting_an_element(x):
    array = L.create_array(x.dtype)
    for index, factor in ((0, 2), (1, 3), (2, 5)):
        L.array_write(x * factor, count(index), array)
    first = L.array_read(array, count(1))
    L.array_write(L.sin(x), count(1), array)
    return first * L.array_read(array, count(1)) * L.array_read(array, count(0))


def joined(join):
    def build(x):
        array = L.array_write(x, count(0))
        L.array_write(L.sin(x), count(1), array)
        return join(array)

    return build


def branches(x, flag):
    return L.cond(flag > 0, lambda: (L.fc(x, 2), [x * 2]), lambda: (L.fc(L.sin(x), 2), [x * x]))


def switched(x, flag):
    out = L.sin(x)
    with L.Switch() as switch:
        with switch.case(flag > 1):
            L.assign(L.fc(x, 3), out)
        with switch.case(flag > 0):
            L.assign(out * x, out)
    return out


def choices(x):
    return [lambda factor=factor: L.fc(x, 2) * factor for factor in (2, 3, 5)]


def by_case(x, index, with_default):
    first, second, third = choices(x)
    return L.case([(index < 1, first), (index < 2, second)], third if with_default else None)


def by_index(x, index, with_default):
    first, second, third = choices(x)
    return L.switch_case(index, {4: first, 1: second}, third if with_default else None)


def by_row(x, threshold=0.0, reduce=lambda x: x):
    split = L.IfElse(L.reduce_sum(reduce(x), 1, keep_dim=True) > threshold)
    with split.true_block():
        split.output(L.sin(split.input(x)))
    with split.false_block():
        split.output(split.input(x) * 3)
    return split()


def static_rnn(x, first=None):
    rnn = L.StaticRNN()
    with rnn.step():
        item = rnn.step_input(x)
        state = rnn.memory(first, None if first else [-1, 3], None if first else item, init_value=0.5)
        new = L.fc([item, state], 3, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new, item * 2)
    return rnn()


def dynamic_rnn(x, first=None, context=None, reorder=True, project=lambda item: item, level=0):
    rnn = L.DynamicRNN()
    with rnn.block():
        item = project(rnn.step_input(x, level))
        state = rnn.memory(first, [3], 0.5, reorder, item.dtype)
        read = [] if context is None else [L.sequence_pool(rnn.static_input(context), "sum")]
        new = L.fc([item, state, *read], 3, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return rnn()


def nested_items(x):
    rnn = L.DynamicRNN()
    with rnn.block():
        rnn.output(L.sequence_softmax(L.fc(rnn.step_input(x), 1)))
    return rnn()


def trained(make_output, optimizer, *feeds, **options):
    def build(*inputs):
        loss = L.mean(L.square(make_output(*inputs) - 1))
        optimizer().minimize(loss)
        return loss

    return sample(build, *feeds, steps=3, **options)


def trained_in_a_branch(x):
    hidden, step = L.fc(x, 2, act="tanh"), L.autoincreased_step_counter()

    def train(optimizer):
        loss = L.mean(L.square(L.fc(hidden, 1) - 1))
        optimizer.minimize(loss)
        return loss

    adam, sgd = fluid.optimizer.Adam(0.1), fluid.optimizer.SGD(0.1)
    return L.cond(step % 2 > 0, lambda: train(adam), lambda: train(sgd))


def adam():
    return fluid.optimizer.Adam(0.1)


# Paddle's gradient is wrong for a variable that a body overwrites, and for some nestings it has none.
OVERWRITES = NO_GRADIENT = {"grad": False, "smooth": True}


def branches_of_numbers(x):
    """Each kind of result that differs between the branches, and a number that does not."""
    same, *others = static.nn.cond(L.mean(x) < 5, lambda: (7, 2, 1.5, True, x), lambda: (7, 3, 2.5, False, x[:1]))
    return [*others, L.fill_constant([1], "int64", same)]


def second_of_array(x):
    array = P.tensor.create_array("float32", [x, x * 2])
    return L.scale(P.tensor.array_read(array, L.fill_constant([1], "int64", 1)), name="second")


SAMPLES = {
    "While through an array": sample(through_an_array, ROWS),
    "While that never runs": sample(lambda x: in_place(x, 0), ROWS, **OVERWRITES),
    "While in place": sample(in_place, ROWS, **OVERWRITES),
    "While keeps LoD": sample(in_place, ragged(ROWS, [1, 3]), **OVERWRITES),
    "nested loops and a branch": sample(nested_loops, ROWS, **OVERWRITES),
    "while_loop": sample(functional, ROWS, **OVERWRITES),
    "an element overwritten": sample(overwriting_an_element, ROWS, **OVERWRITES),
    "tensor_array_to_tensor": sample(joined(L.tensor_array_to_tensor), ROWS, declared=False),
    "tensor_array_to_tensor stacked": sample(joined(lambda a: L.tensor_array_to_tensor(a, 1, use_stack=True)[0]), ROWS),
    "concat of an array": sample(joined(lambda array: L.concat([array])), ROWS),
    "stack of an array": sample(joined(L.stack), ROWS),
    "is_empty": sample(lambda x: [L.is_empty(x), L.is_empty(L.where(x > 5))], ROWS, grad=False),
    "cond true": sample(branches, ROWS, YES),
    "cond false": sample(branches, ROWS, NO),
    **{f"Switch {flag}": sample(switched, ROWS, ints(flag), **OVERWRITES) for flag in range(3)},
    **{
        f"{choose.__name__} {index} {default}": sample(lambda x, i, f=choose, d=default: f(x, i, d), ROWS, ints(index))
        for choose in (by_case, by_index)
        for index, default in ((0, True), (1, True), (4, True), (2, False))
    },
    "IfElse": sample(by_row, ROWS, declared=False),
    "IfElse of a known size": sample(by_row, fixed(ROWS)),
    "IfElse with one side empty": sample(lambda x: by_row(x, -9.0), ROWS, declared=False, grad=False, smooth=True),
    "IfElse on sequences": sample(
        lambda x: by_row(x, reduce=lambda x: L.sequence_pool(x, "sum")), SENTENCES, declared=False
    ),
    "StaticRNN": sample(static_rnn, STEPS),
    "StaticRNN from a state": sample(static_rnn, STEPS, fixed(rand(2, 3))),
    "StaticRNN of constants": sample(static_rnn, constant(rand(3, 2, 2)), constant(rand(2, 3)), **NO_GRADIENT),
    "DynamicRNN": sample(dynamic_rnn, SENTENCES),
    "DynamicRNN from a state": sample(dynamic_rnn, SENTENCES, rand(3, 3)),
    "DynamicRNN from an ordered state": sample(lambda *x: dynamic_rnn(*x, reorder=False), SENTENCES, rand(3, 3)),
    "DynamicRNN with a static input": sample(dynamic_rnn, SENTENCES, rand(3, 3), ragged(rand(6, 2), [3, 1, 2])),
    "DynamicRNN over sentences": sample(
        lambda x: dynamic_rnn(x, project=lambda item: L.sequence_pool(item, "sum")), PARAGRAPHS
    ),
    "DynamicRNN giving sentences": sample(nested_items, PARAGRAPHS),
    "DynamicRNN at the second level": sample(lambda x: dynamic_rnn(x, level=1), PARAGRAPHS),
    "DynamicRNN inside another": sample(
        lambda x: dynamic_rnn(x, project=lambda item: L.sequence_last_step(dynamic_rnn(item))),
        PARAGRAPHS,
        **NO_GRADIENT,
    ),
    "reorder_lod_tensor_by_rank": sample(
        lambda x, y: L.reorder_lod_tensor_by_rank(y, flow.lod_rank_table(x)), SENTENCES, PARAGRAPHS, orders=2
    ),
    "training a DynamicRNN": trained(dynamic_rnn, adam, SENTENCES),
    "minimize in a branch": sample(trained_in_a_branch, ROWS, steps=4),
    "cond of numbers": sample_of_2_4(branches_of_numbers, fixed(rand(2, 3)), steps=2),
    "create_array with a list": sample_of_2_4(second_of_array, rand(2, 3), steps=2),
}
