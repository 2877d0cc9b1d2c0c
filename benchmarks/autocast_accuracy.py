"""Trains the network of examples/fashion_mnist.py in one precision, from a fixed seed and order."""

import argparse
import contextlib
import random
import runpy
import sys
from pathlib import Path

import torch

import oarlock

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dtype", choices=["float32", "bfloat16"])
args, others = parser.parse_known_args()

oarlock.install()
random.seed(0)
torch.manual_seed(0)
sys.argv[1:] = others
with contextlib.nullcontext() if args.dtype == "float32" else oarlock.autocast(args.dtype):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fashion_mnist.py"), run_name="__main__")
