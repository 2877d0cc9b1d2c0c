"""Convolution and pooling in NumPy, a window at a time, for any number of axes."""

import math

import numpy as np


def convolved(x, w, strides=1, paddings=0, dilations=1, groups=1):
    strides, paddings, dilations = (np.broadcast_to(each, x.ndim - 2) for each in (strides, paddings, dilations))
    x = np.pad(x, [(0, 0), (0, 0), *zip(paddings, paddings)])
    spans = (np.array(w.shape[2:]) - 1) * dilations + 1
    out = np.zeros((len(x), len(w), *((x.shape[2:] - spans) // strides + 1)))
    for f, *at in np.ndindex(out.shape[1:]):
        first = f // (len(w) // groups) * w.shape[1]
        patch = x[:, first : first + w.shape[1]][(..., *map(slice, at * strides, at * strides + spans, dilations))]
        out[(slice(None), f, *at)] = (patch * w[f]).reshape(len(x), -1).sum(1)
    return out


def spread(x, w, strides=1, paddings=0, dilations=1, groups=1):
    """The transposed convolution."""
    strides, paddings, dilations = (np.broadcast_to(each, x.ndim - 2) for each in (strides, paddings, dilations))
    spans = (np.array(w.shape[2:]) - 1) * dilations + 1
    out = np.zeros((len(x), w.shape[1] * groups, *((np.array(x.shape[2:]) - 1) * strides + spans)))
    for n, c, *at in np.ndindex(x.shape):
        first = c // (len(w) // groups) * w.shape[1]
        patch = out[n, first : first + w.shape[1]][(..., *map(slice, at * strides, at * strides + spans, dilations))]
        patch += x[(n, c, *at)] * w[c]
    return out[(..., *map(slice, paddings, out.shape[2:] - paddings))]


def pooled(x, reduce, window, strides=1, paddings=0):
    """`reduce` gets the pixels of a window that lie in the image, along the last axis."""
    window, strides, paddings = (np.broadcast_to(each, x.ndim - 2) for each in (window, strides, paddings))
    out = np.zeros((*x.shape[:2], *(math.ceil(each) + 1 for each in (x.shape[2:] + 2 * paddings - window) / strides)))
    for at in np.ndindex(out.shape[2:]):
        start = at * strides - paddings
        patch = x[(..., *map(slice, start.clip(0), start + window))]
        out[(..., *at)] = reduce(patch.reshape(*x.shape[:2], -1), axis=-1)
    return out


def flat(x):
    return x.reshape(len(x), -1)
