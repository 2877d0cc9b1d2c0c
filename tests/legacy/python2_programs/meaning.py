"""Numbers, collections, classes and scopes."""
import abc, collections, itertools, math, operator, sys
import numpy as np

print 7 / 2, -7 / 2, 7 / 2.0, True / 2, 2 ** 70 / 3, operator.div(7, 2), 7 / math.ceil(1.5), math.floor(-0.5)
print np.int64(7) / 2, 7 / np.int32(2), (np.arange(4) / 2).tolist(), ([3, 5] / np.int64(2)).tolist()
print (np.arange(2.0) / 2).tolist(), (np.arange(2) / 2.0).tolist(), (np.uint8([255]) / 2).tolist()
ints, floats = np.arange(4), np.arange(2.0)
alias = ints
ints /= 2
floats /= 2
ints[1:] /= -1
print alias.tolist(), floats.tolist()


class Box(object):
    def __init__(self):
        self.__size, self.cells = 9, [9, 9.0]

    def halve(self):
        self.__size /= 2
        keys = iter([0, 1])
        self.cells[keys.next()] /= 2
        self.cells[keys.next()] /= 2
        return self.__size, self.cells


print Box().halve()
print round(0.5), round(2.5), round(-1.5), round(2.675, 2), round(0.125, 2), round(1250, -2), round(np.float32(1.5))
print map(abs, [-1]) + filter(None, [0, 2]) + zip("a", "b") + range(2), map(None, "ab", [1]), map(max, [1], [2])
print filter(str.isdigit, "a1b2"), filter(None, (0, 1)), reduce(operator.add, xrange(4)), apply(max, (1, 2))
print cmp(1, 2), cmp("b", "a"), cmp([], []), long("12") + 1, isinstance(1, (int, long)), sys.maxint > 2 ** 30
table = collections.OrderedDict([("b", 1), ("a", 2)])
print table.keys()[0], table.values() + table.items(), list(table.iteritems()), table.itervalues().next()
print table.has_key("a"), map(table.has_key, "ac"), list(dict.iteritems({1: 2})), list(table.viewkeys())
plain = {1: 2, 3: 4}
for key in plain.keys():
    del plain[key]
print plain, hasattr("a", "__iter__"), hasattr([], "__iter__")
words = ["bb", "a", "ccc"]
words.sort(lambda a, b: len(b) - len(a))
print words, sorted(words, cmp=lambda a, b: cmp(a, b), key=len, reverse=True), sorted(words, cmp)
print list(itertools.izip("a", itertools.imap(abs, [-1]))), list(itertools.ifilter(None, [0, 1]))


class Own(object):
    values, next = [1], None

    def has_key(self, key): return "own has_key"
    def keys(self): return "own keys"
    def sort(self, how): return how
    def decode(self): return "own decode"


class Doubled(dict):
    def iteritems(self):
        return ((k, 2 * v) for k, v in super(Doubled, self).iteritems())

    def items(self):
        return list(self.iteritems())


own = Own()
print own.has_key(1), own.keys(), own.sort("own sort"), own.decode(), own.values, own.next, Doubled(a=1).items()


class Countdown(collections.Iterator):
    left = 3

    def next(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left

    def __nonzero__(self):
        return self.left


class Weight:
    def __init__(self, grams): self.grams = grams
    def __cmp__(self, other): return cmp(self.grams, other.grams)
    def __div__(self, by): return "div"
    def __rdiv__(self, by): return "rdiv"
    def __unicode__(self): return u"heavy"


class Equal(object):
    def __eq__(self, other): return True


class Abstract(object):
    __metaclass__ = abc.ABCMeta

    @abc.abstractmethod
    def f(self): pass


count = Countdown()
print bool(count), list(count), bool(count), len({Equal()}), type(Abstract).__name__, list(Abstract.__abstractmethods__)
print Weight(1) < Weight(2), Weight(1) == Weight(1), max(Weight(3), Weight(2)).grams, Weight(1) / 2, 2 / Weight(1)
print unicode(Weight(1))


def pairs(items):
    while True:
        yield items.next(), next(items)


def leaks():
    i = "before"
    rows = [[j for j in range(i)] for i, _ in [(1, 0), (2, 0)] if i]
    list(i for i in "generator")
    return i, j, rows, [n for n in [n for n in "ab"]]


class Sizes:
    base = 2
    all = [base * n for n in range(3)]


[last for last in "xyz"]
print list(pairs(iter(range(5)))), leaks(), last, Sizes.all


def shadows(range, file):
    return range, file


print shadows(1, 2), range(1)
