"""Records what a real Paddle release gives for its samples.

Run it from the `tests` folder, with the Python of each of 1.6.1, 1.8.5, 2.4.2 and 2.6.2 in turn:

    python -m recorded.record [family ...]

A family is named as its module is, such as `math.unary`. In place of one, `lod` records what becomes of a LoD in the
samples, and `tensors` how LoDTensor behaves.
"""

import json
import sys
import warnings

import paddle

from recorded import harness, lod, tensors

OTHERS = {"lod": lod, "tensors": tensors}


def record(title, samples, observe, release):
    expected = harness.expected_of(title)
    for name, sample in samples.items():
        if getattr(sample, "release", "1.8") == release:
            try:
                expected[name] = observe(sample)
            except Exception as error:
                cause = [line for line in str(error).splitlines() if "Error:" in line] or [repr(error)]
                print(f"{title}/{name} fails on {release}: {cause[-1][:300]}")
                expected.pop(name, None)
    lines = [f'"{name}":{json.dumps(expected[name], separators=(",", ":"))}' for name in samples if name in expected]
    harness.expected_file(title).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_program():
    """The bytes of a training program, with the release's own gradient operators and no source paths."""
    with harness.samples_of("optim.training")["network"].built():
        program = harness.fluid.default_main_program()
        for op in program.global_block().ops:
            if op.has_attr("op_callstack"):
                op._remove_attr("op_callstack")
        (harness.HERE / "expected" / "network.program").write_bytes(program.desc.serialize_to_string())


if __name__ == "__main__":
    assert not harness.fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    release = paddle.__version__[:3]
    warnings.simplefilter("ignore")
    for family in sys.argv[1:] or ([*harness.FAMILIES, *OTHERS] if release == "1.8" else harness.FAMILIES):
        if family in OTHERS:
            record(family, OTHERS[family].samples(), OTHERS[family].observe, release)
        else:
            record(family, harness.samples_of(family), harness.observe, release)
    if release == "1.8":
        record_program()
