"""The dtype of `x + y` and its kin in a program. To record it, run this from `tests` with 2.4.2 and with 2.6.2:

python -m recorded.promotions
"""

import json
import operator
import warnings

import numpy as np

from recorded.releases import SAVED, fluid, paddle

FILE = SAVED / "promotions.json"
DTYPES = ("int32", "int64", "float32", "float64", "complex64", "complex128")
PAIRS = [(x, y) for x in DTYPES for y in DTYPES]


def result_dtype(function, *dtypes):
    with fluid.program_guard(fluid.Program()):
        feed = {name: np.ones(2, dtype) for name, dtype in zip("xy", dtypes)}
        out = function(*(paddle.static.data(name, [2], array.dtype) for name, array in feed.items()))
        return fluid.Executor(fluid.CPUPlace()).run(feed=feed, fetch_list=[out])[0].dtype.name


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
    found = {name: [result_dtype(function, *pair) for pair in PAIRS] for name, function in functions.items()}
    recorded = json.loads(FILE.read_text()) if FILE.exists() else {}
    FILE.write_text(json.dumps({**recorded, paddle.__version__[:3]: found}) + "\n")
