"""PyLayer, hooks, backward passes from several tensors, and Jacobians."""

import numpy as np

from recorded.eager import Scenarios, outcome, tensor
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH, LATEST = ("2.4", "2.6"), ("2.6",)


def py_layer(forward, backward):
    return type("Custom", (P.autograd.PyLayer,), {"forward": staticmethod(forward), "backward": staticmethod(backward)})


@SCENARIOS.add(releases=BOTH)
def a_py_layer_gets_its_context_and_keywords():
    def forward(ctx, x, factor, y=None):
        ctx.factor = factor
        ctx.save_for_backward(x, y)
        seen.append(P.is_grad_enabled())
        return x * y * factor

    def backward(ctx, gradient):
        x, y = ctx.saved_tensor()
        seen.append(P.is_grad_enabled())
        return gradient * y * ctx.factor, -gradient * x

    seen, x, y = [], tensor(1, 2), tensor(3, 5)
    out = py_layer(forward, backward).apply(x * 2, 4.0, y=y)
    (out * out).sum().backward()
    yield out, x.grad, y.grad, seen


@SCENARIOS.add(True, False, releases=BOTH)
def a_result_without_a_gradient(materialize):
    def forward(ctx, x):
        ctx.set_materialize_grads(materialize)
        constant = x + 1
        ctx.mark_non_differentiable(constant)
        return x * 2, x * 3, constant

    def backward(ctx, *gradients):
        seen.extend(gradients)
        return gradients[0]

    seen, x = [], tensor(1, 2)
    results = py_layer(forward, backward).apply(x)
    results[0].sum().backward()
    yield seen, x.grad, [each.stop_gradient for each in results]


@SCENARIOS.add(releases=BOTH)
def an_input_that_is_returned_is_changed_in_place():
    x = tensor(1)
    middle = x * 2
    out = py_layer(lambda ctx, x: x, lambda ctx, gradient: gradient * 5).apply(middle)
    (out + middle).backward()
    yield x.grad


@SCENARIOS.add(releases=BOTH)
def the_gradients_must_match_the_inputs():
    product = py_layer(lambda ctx, a, b: a * b, lambda ctx, gradient: gradient)
    x = tensor(1)
    product.apply(x, tensor(2, constant=True)).backward()
    yield x.grad
    yield outcome(lambda: py_layer(lambda ctx, a: a * 2, lambda ctx, g: (g, g)).apply(x).backward())
    yield outcome(lambda: py_layer(lambda ctx, a: 3, None).apply(x))
    yield product.apply(tensor(1, constant=True), tensor(2, constant=True)).stop_gradient


@SCENARIOS.add(releases=BOTH)
def a_py_layer_is_differentiated_twice():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    x = tensor(2)
    cube = py_layer(forward, lambda ctx, gradient: gradient * 3 * ctx.saved_tensor()[0] ** 2)
    (first,) = P.grad(cube.apply(x), x, create_graph=True)
    yield first, P.grad(first, x)


@SCENARIOS.add(releases=BOTH)
def a_backward_pass_inside_another():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * weight

    def backward(ctx, gradient):
        x = ctx.saved_tensor()[0].detach()
        x.stop_gradient = False
        with P.set_grad_enabled(True):
            P.autograd.backward([x * x * weight], [gradient])
        return x.grad

    x, weight = tensor(1, 2), tensor(3, 4)
    (py_layer(forward, backward).apply(x * weight) * weight).sum().backward()
    yield x.grad, weight.grad


@SCENARIOS.add(releases=BOTH)
def hooks_of_a_leaf():
    seen, x = [], tensor(1, 2)
    doubling = x.register_hook(lambda gradient: gradient * 2)
    x.register_hook(lambda gradient: seen.append(gradient.numpy()) or gradient)
    x._register_backward_hook(lambda: seen.append(x.grad.numpy()))
    (x * 3 + x).sum().backward()
    yield doubling.remove(), doubling.remove()
    (x * x).sum().backward()
    yield seen, outcome(lambda: tensor(1, constant=True).register_hook(print))


@SCENARIOS.add(releases=BOTH)
def hooks_of_a_computed_tensor():
    x = tensor(1)
    middle = x * 2
    middle.retain_grads()
    middle.register_hook(lambda gradient: gradient * 10)
    x.register_hook(lambda gradient: gradient * 7)
    yield P.grad(middle * 3, [x, middle], retain_graph=True)
    (middle * 3 + middle).backward()
    yield middle.grad, x.grad


@SCENARIOS.add(releases=BOTH)
def backward_from_several_tensors():
    x = tensor(1, 2)
    first = x * x
    P.autograd.backward([first, first * 3], [tensor(5, 7, constant=True), None], True)
    yield x.grad.numpy()
    P.autograd.backward(first)
    yield x.grad
    yield outcome(lambda: P.autograd.backward([x, x])), outcome(lambda: P.autograd.backward([x * 1], [x, x]))


@SCENARIOS.add(releases=LATEST)
def saved_tensors_pass_through_their_hooks():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    x, y, z = tensor(1, 2), tensor(3, 4), tensor(5, 6)
    with P.autograd.saved_tensors_hooks(lambda each: each.numpy(), lambda array: P.to_tensor(array * 10)):
        product = x * y
        square = py_layer(forward, lambda ctx, gradient: gradient * ctx.saved_tensor()[0]).apply(z)
    (product + square + x * x).sum().backward()
    yield x.grad, y.grad, z.grad


@SCENARIOS.add(releases=LATEST)
def gradient_modes():
    with P.no_grad():
        with P.enable_grad():
            yield P.is_grad_enabled()
        yield P.is_grad_enabled(), P.enable_grad()(P.is_grad_enabled)()
    with P.set_grad_enabled(False):
        yield P.is_grad_enabled()
    yield P.is_grad_enabled()


@SCENARIOS.add(releases=LATEST)
def jacobians():
    x, z = tensor(1, 2, 3), tensor(4, 5, 6)
    y = x * x * z + x.sum()
    by_x, by_z = P.autograd.jacobian(y, (x, z))
    yield by_x.shape, by_x[:], by_x[1], by_x[:, 2], by_z[1:, :2], by_x + by_z, by_x.numpy()
    of_scalar = P.autograd.jacobian(y.sum(), x)
    yield of_scalar.shape, of_scalar[:]
    yield [[block[:] for block in row] for row in P.autograd.hessian((x * x * z * z).sum(), (x, z))]


@SCENARIOS.add(releases=LATEST)
def jacobians_of_a_batch():
    x = tensor(*np.arange(6).reshape(2, 3))
    y = x * x * x[:, :1]
    found = P.autograd.jacobian(y, x, 0)
    yield found.shape, found[:], found[:, 1], found[1, :, 0]
    yield P.autograd.hessian(y.sum(1), x, 0)[:]
    yield outcome(lambda: P.autograd.jacobian(y, x)), outcome(lambda: P.autograd.hessian(y, x, 0))


@SCENARIOS.add("O1", "O2", releases=LATEST)
def mixed_precision_is_off_on_a_cpu(level):
    layer = P.nn.Linear(2, 1, P.nn.initializer.Constant(0.3))
    layer, optimizer = P.amp.decorate(layer, P.optimizer.SGD(0.1, layer.parameters()), level)
    scaler = P.amp.GradScaler(init_loss_scaling=1024)
    with P.amp.auto_cast(level=level):
        loss = layer(tensor([1.1, 2.2])).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    yield str(loss.dtype), loss, layer.weight, layer.weight.grad, scaler.is_enable(), scaler.state_dict()
