# coding: utf-8
"""Records what each program here prints. Run it with Python 2.7, NumPy and six: `python2.7 record.py`."""
import collections, cPickle, datetime, os, shutil, subprocess, sys, tempfile
import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
PICKLED = {
    "中文": "词",
    "unicode": u"é中",
    "floats": np.float32([[0.5, -1]]),
    "like text": np.frombuffer("中a", "uint8"),
    "scalar": np.frombuffer("éé", "int32")[0],
    "date": datetime.date(2017, 11, 10),
    "blob": "\xff\xd8\xc3\xa9",
    "ordered": collections.OrderedDict([("b", 1)]),
}

for protocol in range(3):
    with open(os.path.join(HERE, "protocol%d.pickle" % protocol), "wb") as f:
        cPickle.dump(PICKLED, f, protocol)
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
for name in ["syntax", "meaning", "data", "imports"]:
    folder = tempfile.mkdtemp()
    printed = subprocess.check_output([sys.executable, os.path.join(HERE, name + ".py")], cwd=folder)
    shutil.rmtree(folder)
    with open(os.path.join(HERE, name + ".txt"), "wb") as f:
        f.write(printed)
