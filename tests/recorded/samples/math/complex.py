"""Complex numbers, built from real feeds and taken apart again. `recorded.eager.dtypes` has complex inputs."""

from recorded.harness import fixed, rand
from recorded.samples._operators import P, function_sample

A, B, PAIRS = fixed(rand(2, 3)), fixed(rand(2, 3, salt=1)), fixed(rand(3, 2))


def parts(x, y):
    """Paddle cannot add up complex gradients in a program, so each part has a tensor of its own."""
    return [part(P.conj(P.complex(x, y))) for part in (P.real, P.imag, P.abs, P.angle)]


SAMPLES = {
    "parts": function_sample(parts, A, B),
    "pairs": function_sample(lambda x, y: P.as_real(P.as_complex(x) * P.as_complex(y)), PAIRS, fixed(rand(1, 2))),
}
