from recorded.harness import Sample, fixed, floats, ids, ints, ragged, rand
from recorded.samples._operators import L, bare

REPEATS = ints(7, 3, 3, 1, 7, 3)
TAGS = ragged(ints([1], [2], [4], [3], [1]), [2, 1, 2])


def hashed(width, dtype):
    rows = ragged((ids(3, width, below=2**31) - 2**30).astype(dtype), [1, 2])
    return Sample(lambda x: bare("hash", {"X": x}, {"Out": dtype}, num_hash=2, mod_by=1000003), rows)


def filtered(is_lod, wanted, x, empty=0):
    def build(x, tags, wanted):
        out, weights = L.filter_by_instag(x, tags, wanted, is_lod, empty)
        weights.stop_gradient = True
        return out, weights

    return Sample(build, x, TAGS, fixed(ints(*wanted)), declared=False, smooth=False)


def index_map(x, tags, wanted):
    inputs = {"Ins": x, "Ins_tag": tags, "Filter_tag": wanted}
    return bare("filter_by_instag", inputs, {"Out": x.dtype, "LossWeight": "float32", "IndexMap": "int64"}, is_lod=True)


def sorted_unique(**attrs):
    def build(x):
        outputs = {"Out": x.dtype, "Index": "int64", "Indices": "int64", "Counts": "int64"}
        wanted = {"return_index": True, "return_inverse": True, "return_counts": True}
        return bare("unique", {"X": x}, outputs, dtype=3, is_sorted=True, **wanted, **attrs)

    return Sample(build, fixed(ints([2, 1, 2], [0, 5, 0])), release="2.4")


SAMPLES = {
    "multiplex": Sample(
        lambda a, b, c, at: L.multiplex([a, b, c], at),
        *(rand(3, 2, salt=salt) for salt in range(3)),
        ints([2], [0], [2], dtype="int32"),
    ),
    "multiplex of integer images": Sample(
        lambda a, b, at: L.multiplex([a, b], at),
        ids(2, 2, 2, below=9),
        ids(2, 2, 2, below=99),
        ints([1], [0], dtype="int32"),
    ),
    "shard_index": Sample(lambda x: L.shard_index(x, 20, 3, 1), ragged(ints([6], [7], [13], [14]), [1, 3])),
    "shard_index ignoring": Sample(lambda x: L.shard_index(x, 20, 2, 0, 77), ints([9], [10])),
    **{f"hash of {width} int32": hashed(width, "int32") for width in (1, 2, 19)},
    **{f"hash of {width} int64": hashed(width, "int64") for width in (1, 4)},
    # 1.8's layer fails in its own check of the arguments.
    "hash": Sample(lambda x: L.hash(x, 1000, 4), ragged(ints([1, 2], [3, 4]), [2]), release="2.4"),
    "unique": Sample(L.unique, fixed(REPEATS)),
    "unique floats": Sample(lambda x: L.unique(x, "int64"), floats(0.5, -1, 0.5), grad=False),
    "unique_with_counts": Sample(L.unique_with_counts, fixed(REPEATS.astype("int32"))),
    "unique_with_counts in int64": Sample(lambda x: L.unique_with_counts(x, "int64"), REPEATS),
    "unique sorted": sorted_unique(),
    "unique columns": sorted_unique(axis=[1]),
    "filter rows": filtered(False, [1, 9], rand(3, 2)),
    "filter sequences": filtered(True, [4, 3], ragged(rand(6, 2), [1, 2, 3])),
    "filter everything out": filtered(True, [9], ragged(rand(6, 2), [1, 2, 3]), empty=5),
    "filter with its map": Sample(
        index_map, ragged(ids(6, 2, below=9), [1, 2, 3]), TAGS, fixed(ints(1)), grad=False, declared=False
    ),
}
