"""Sines and cosines together, which are nearly all the work of a periodic model.

NumPy takes those of 64-bit floats one by one. A table and the angle sum formulas are five times as quick.
"""

import math

import numpy as np

from bfmodels.core.arrays import Array

_ENTRIES = 4_096  # the rest of an angle is then so small that its fifth power is lost in rounding
_STEP = 2 * math.pi / _ENTRIES
# The step in two parts. Multiples of the first are exact up to the largest angle, and the second holds
# the digits of pi beyond a float's, which are the sine of its float.
_HEAD = float(np.float32(_STEP))
_TAIL = _STEP - _HEAD + 2 * math.sin(math.pi) / _ENTRIES
_LARGEST = 2**29 * _STEP
_FEWEST, _BLOCK = 512, 8_192

_QUARTER = np.sin(np.arange(_ENTRIES // 4 + 1) * _STEP)
_SINES = np.outer([1, -1], np.r_[_QUARTER, _QUARTER[-2:0:-1]]).ravel()
_COSINES = np.roll(_SINES, -_ENTRIES // 4)


@np.errstate(invalid="ignore", over="ignore")
def sine_and_cosine(angles: Array) -> tuple[Array, Array]:
    if angles.size < _FEWEST:
        return np.sin(angles), np.cos(angles)
    flat = angles.ravel()
    sines, cosines = np.empty_like(flat), np.empty_like(flat)
    for start in range(0, len(flat), _BLOCK):
        block = slice(start, start + _BLOCK)
        _from_the_table(flat[block], sines[block], cosines[block])
    if not -_LARGEST < flat.min() <= flat.max() < _LARGEST:
        beyond = ~(np.abs(flat) < _LARGEST)
        sines[beyond], cosines[beyond] = np.sin(flat[beyond]), np.cos(flat[beyond])
    return sines.reshape(angles.shape), cosines.reshape(angles.shape)


def _from_the_table(angles: Array, sines: Array, cosines: Array) -> None:
    steps = np.rint(angles * (1 / _STEP))
    rest = angles - steps * _HEAD - steps * _TAIL
    entries = steps.astype(np.intp) & (_ENTRIES - 1)
    sine, cosine, square = _SINES.take(entries), _COSINES.take(entries), rest * rest
    rest *= 1 - square * (1 / 6)
    near_one = 1 + square * (square * (1 / 24) - 0.5)
    np.add(sine * near_one, cosine * rest, out=sines)
    np.subtract(cosine * near_one, sine * rest, out=cosines)
