"""Records what a real release gives for the scenarios in `recorded.eager`."""

import json
import sys

import paddle

from recorded import eager, harness

assert not harness.fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
for family in sys.argv[1:] or eager.FAMILIES:
    scenarios, expected = eager.scenarios_of(family), harness.expected_of(f"eager_{family}")
    for name, scenario in scenarios.items():
        if eager.release_of(name) == paddle.__version__[:3]:
            try:
                expected[name] = eager.observe(scenario)
            except Exception as error:
                cause = [line for line in str(error).splitlines() if "Error" in line] or [repr(error)]
                print(f"{name} fails: {cause[-1][:300]}")
                expected.pop(name, None)
    lines = [f'"{name}":{json.dumps(expected[name], separators=(",", ":"))}' for name in scenarios if name in expected]
    harness.expected_file(f"eager_{family}").write_text("{\n" + ",\n".join(lines) + "\n}\n")
