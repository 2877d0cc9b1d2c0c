"""Statements and literals."""
import sys, StringIO

print
print "a", 1, 2.5, None, [1, "b"]
print "same",; print "line"
print "tab\t", "after", "newline\n", "next", "", "end"
print("one")
print("a", "tuple")
print(3 + 5) / 2
print >>sys.stdout, "to", "stdout",
print >>sys.stdout
print >>None, "none"
print "owed",
sys.stdout.write("written\n")
out = StringIO.StringIO()
print >>out, 1, 2,
print >>out, 3
print `out.getvalue()`, `1, 2`, ``1 + 1``, `1` + `2`, 1 <> 2
if 1: print "inline"; print"tight"
for f in [lambda: 1]: print f(), {1: 2}[1:2 > 1] if 0 else "colons"
print 0777, 010L + 1, 0xffL, 00, 09.5, 1e3, 0b11, 0o17, 1if 1else 2
print ur"\u0041\n", r"\u0041", "\u0041\N", u"\x41\101\N{DIGIT ONE}", b"b" "c" u"d", "\d\8", '''x'y"
z''' 'w\
v', """"q\""""
print 1.0 / 3, 1e11, 123456789012.0, 1e12, 1e-5, 0.1 + 0.2, str(2.0 / 3), 100.0, float("inf"), map(str, [0.1 * 3])
print "continued", \
    [1,  # a comment, with ' and (
     2]
print [x for x in 1, 2], [x + y for x in 1, 2 if x for y in 3, 4], list(x for x in "ab",)

exec "a = 7 / 2; print a"
names = {}
exec "b = 010" in names
exec("c = b / 3", names)
local = {}
exec "d = c" in names, local
print a, names["b"], names["c"], local, eval(" 7 / 2"), eval(compile("`a`", "text", "eval"))

try:
    raise ValueError, "bad"
except ValueError, error:
    pass
print error, error.message
for value in [("a", "b"), None, KeyError("k")]:
    try:
        try:
            raise KeyError, value
        except (IndexError, KeyError) as error:
            raise type(error), error, sys.exc_info()[2]
    except StandardError, again:
        print again.args
try:
    open("missing")
except IOError, (number, text):
    print number, text


def nested(a, (b, (c, d)), (f), (e,)=(5,), *rest):
    """Kept."""
    return a + b + c + d + e + f


print nested(1, (2, (3, 4)), 6), nested.__doc__, nested.func_name
print sorted({"a": 2, "b": 1}.items(), key=lambda (k, v): (v, k)), (lambda (a, b), (c,): a / b + c)((7, 2), [1])


def late():
    counter = 1
    global counter
    from os.path import *
    return basename("a/b")


print late(), counter
exec "global b; b = 5" in names, local
print names["b"]
async, await, nonlocal = 1, 2, 3
print dict(async=async), await + nonlocal

SOURCES = [
    "if 1:\n\tx = 1\n        print x\n    \tif x:\n\t    print 'tabs'\n",
    "\xef\xbb\xbfprint 'mark'\r\nprint '''a\r\nb'''\r\n\x0cprint 'no newline'",
    "#!/usr/bin/python\n# coding=gbk\nprint '\xd6\xd0\xb1\\'.decode('gbk') == u'\xd6\xd0\xb1\\', len(u'\xd6\xd0')",
    "# -*- coding: latin-1 -*-\nclass A:\n  '\xe9'\nprint ord(u'\xe9'), ord('\xe9')",
    "# coding: utf-8\n# \xd6\xd0 is not UTF-8\nprint 'comment'  # \\",
    "from __future__ import (division,\n print_function)\nx = 7; x /= 2\nprint(x, 1 / 4, eval('1 / 2'), sep='|')",
    "# coding: utf-8\nfrom __future__ import unicode_literals\nprint len('\\u4e2d\xe4\xb8\xad'), len(b'\\u4e2d')",
]
for source in SOURCES:
    with open("source.py", "w") as f:
        f.write(source)
    execfile("source.py", {})
