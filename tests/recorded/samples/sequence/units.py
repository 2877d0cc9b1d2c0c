from recorded.harness import Sample, fixed, rand
from recorded.samples._operators import L

GATES, STATE = rand(3, 6), rand(3, 2)


def gru(*args, **kwargs):
    """Paddle passes no gradient through the last two outputs."""
    hidden, reset_hidden, gates = L.gru_unit(*args, **kwargs)
    reset_hidden.stop_gradient = gates.stop_gradient = True
    return hidden, reset_hidden, gates


def gru_operator(activation, gate_activation, origin_mode):
    def build(x, previous, weight):
        outputs = {slot: x.block.create_var(name=slot, dtype=x.dtype) for slot in ("Gate", "ResetHiddenPrev", "Hidden")}
        inputs = {"Input": x, "HiddenPrev": previous, "Weight": weight}
        attrs = {"activation": activation, "gate_activation": gate_activation, "origin_mode": origin_mode}
        x.block.append_op(type="gru_unit", inputs=inputs, outputs=outputs, attrs=attrs)
        return outputs["Hidden"]

    return Sample(build, GATES, STATE, fixed(rand(2, 6)))


SAMPLES = {
    "lstm_unit": Sample(lambda *given: L.lstm_unit(*given, forget_bias=0.5), GATES, STATE, rand(3, 2, salt=1)),
    "lstm_unit without a bias": Sample(lambda x, state: L.lstm_unit(x, state, state, bias_attr=False), GATES, STATE),
    "gru_unit": Sample(lambda x, state: gru(x, state, 6), GATES, STATE),
    "gru_unit in origin mode": Sample(
        lambda x, state: gru(x, state, 6, bias_attr=False, origin_mode=True), GATES, STATE
    ),
    "gru_unit keeps its activations": Sample(
        lambda x, state: gru(x, state, 6, None, None, "relu", "tanh"), GATES, STATE
    ),
    **{f"gru_unit operator with activation {each}": gru_operator(each, 3 - each, each > 1) for each in range(4)},
}
