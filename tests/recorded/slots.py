"""Datasets of MultiSlot files, and `memory_usage`.

Record it from the `tests` folder with 1.8.5: python -m recorded.slots
"""

import json
import tempfile
from pathlib import Path

from recorded.harness import HERE, describe, fluid, stored

L = fluid.layers
EXPECTED = HERE / "expected" / "slots.json"
FILES = [
    "2 3 0 2 0.5 0 1 1 2 0 2.5\n1 0 2 -1 2e-1 1 0 1 0\n3 4 1 2 2 1 1 1 1 1 7\n",
    "1 5 2 3 4 1 0 1 1\n2 6 6 2 0.25 0.75 1 1 1 -2\n",
]
KINDS = ("QueueDataset", "InMemoryDataset")
DESCRIPTION = 'name: "MultiSlotDataFeed" batch_size: 2 multi_slot_desc { slots { name: "words" type: "uint64" } }'


def dataset_of(kind, folder, texts=FILES, command="cat"):
    variables = [
        fluid.data("words", [-1, 1], "int64", 1),
        fluid.data("dense", [-1, 2]),
        fluid.data("label", [-1, 1], "int64"),
        fluid.data("weights", [-1, 1], "float32", 1),
    ]
    paths = [Path(folder) / f"part-{at}" for at in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    dataset = fluid.DatasetFactory().create_dataset(kind)
    dataset.set_use_var(variables)
    dataset.set_batch_size(2)
    dataset.set_pipe_command(command)
    dataset.set_filelist(list(map(str, paths)))
    if kind == "InMemoryDataset":
        dataset.load_into_memory()
    return dataset, variables


def batches(dataset, drop_last=False):
    loader = fluid.io.DataLoader.from_dataset(dataset, fluid.cpu_places(1), drop_last)
    # Paddle gives a dense slot a LoD that counts its elements and not its rows.
    return [
        {name: dict(describe(tensor), **({"lod": []} if name == "dense" else {})) for name, tensor in step[0].items()}
        for step in loader
    ]


def loaded(kind, folder):
    dataset, _ = dataset_of(kind, folder, [*FILES, "1 18446744073709551615 2 1 1 1 1 1 1\n" * 2])
    return {"desc": dataset.desc(), "all": batches(dataset), "full": len(batches(dataset, True))}


def trained(kind, folder):
    dataset, (words, dense, label, _) = dataset_of(kind, folder, command="sed s/0.75/1.5/")
    table = fluid.ParamAttr("table", fluid.initializer.Constant(0.1))
    pooled = L.sequence_pool(L.embedding(words, [7, 2], True, param_attr=table), "sum")
    fluid.optimizer.SGD(0.1).minimize(
        L.mean(L.square(L.reduce_sum(pooled * dense, 1, True) - L.cast(label, "float32")))
    )
    executor, program = fluid.Executor(fluid.CPUPlace()), fluid.default_main_program()
    executor.run(fluid.default_startup_program())
    tables = []
    for run in (executor.train_from_dataset, executor.infer_from_dataset):
        run(program, dataset)
        tables.append(describe(stored("table")))
    return tables


def described(_, folder):
    (Path(folder) / "feed").write_text(DESCRIPTION)
    description = fluid.DataFeedDesc(str(Path(folder) / "feed"))
    description.set_batch_size(5)
    description.set_dense_slots(["words"])
    description.set_use_slots(["words"])
    return description.desc()


def estimated(*_):
    fluid.optimizer.SGD(0.1).minimize(L.mean(L.fc(fluid.data("x", [-1, 30]), 20, act="relu")))
    return list(fluid.contrib.memory_usage(fluid.default_main_program(), 50))


CASES = {f"{each.__name__} {kind}": (each, kind) for each in (loaded, trained) for kind in KINDS}
CASES.update(description=(described, None), memory=(estimated, None))


def observe(name):
    function, kind = CASES[name]
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard(), fluid.scope_guard(
        fluid.Scope()
    ), tempfile.TemporaryDirectory() as folder:
        return function(kind, folder)


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    EXPECTED.write_text("{\n" + ",\n".join(f'"{name}":{json.dumps(observe(name))}' for name in CASES) + "\n}\n")
