from recorded.harness import fixed, positive, rand
from recorded.samples._operators import P, function_sample, functions

SAMPLES = {
    "bessel": function_sample(functions("i0", "i0e", "i1", "i1e"), rand(2, 3), release="2.6"),
    "polygamma": function_sample(lambda x: P.polygamma(x, 1), fixed(positive(3) + 1), release="2.6"),
    "nextafter": function_sample(
        lambda x, y: (P.nextafter(x, y) - x) * 1e7, fixed(rand(3)), fixed(rand(3, salt=1)), grad=False, release="2.6"
    ),
}
