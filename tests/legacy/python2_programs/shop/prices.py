import inner.absolute
import string
from helper import half


def report():
    return half(7), string.NAME, everywhere, inner.absolute.NAME
