"""What can be checked without starting a job."""

import os
import socket

import numpy as np
import pytest
from click.testing import CliRunner

from oarlock import errors
from oarlock.cli import commands
from oarlock.distributed import collectives, job, rendezvous
from oarlock.paddle import distributed, fluid
from oarlock.paddle.distributed import fleet as fleet_2
from oarlock.paddle.distributed import launch
from oarlock.paddle.distributed.fleet.base.private_helper_function import wait_server_ready
from oarlock.paddle.fluid.incubate.fleet import collective
from oarlock.paddle.fluid.incubate.fleet.base import role_maker
from oarlock.transforms.lower import lower
from oarlock.transforms.pipeline import run_passes
from oarlock.transforms.workers import share_gradients

L = fluid.layers


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


def deep_loss():
    x = L.embedding(L.data("ids", [1], dtype="int64"), [50, 8], is_sparse=True)
    for _ in range(5):
        x = L.fc(x, 8, act="tanh", bias_attr=False)
    return L.mean(x)


def scheduled(fetches=()):
    graph = lower(fluid.default_main_program().global_block(), ["ids"], fetches)
    run_passes(graph, optimize=True)
    return graph.nodes


def test_buckets_leave_during_the_backward_pass_and_are_awaited_after_it(monkeypatch):
    monkeypatch.setattr(collectives, "FIRST_BUCKET_BYTES", 8 * 8 * 4)
    monkeypatch.setattr(collectives, "BUCKET_BYTES", 2 * 8 * 8 * 4)
    fluid.optimizer.SGD(0.1, regularization=fluid.regularizer.L2Decay(0.1)).minimize(deep_loss())
    for _ in range(2):  # the second call finds nothing left to do
        share_gradients(fluid.default_main_program(), 0.5)
    letters = {
        "matrix_product_grad": "g",
        "linear_grad": "g",
        "start_sum": "S",
        "c_allreduce_sum": "r",
        "finish_sum": "F",
    }
    for fetches in ((), ["fc_3.w_0@GRAD"]):
        nodes = scheduled(fetches)
        assert "".join(letters.get(node.type, "") for node in nodes) == "gSggSggSrFFF"
        (rows,) = [node for node in nodes if node.type == "c_allreduce_sum"]
        assert rows.input("X").spec.kind == fluid.core.VarDesc.VarType.SELECTED_ROWS


def test_a_program_for_testing_exchanges_nothing_and_a_saved_one_still_does():
    fluid.optimizer.SGD(0.1).minimize(deep_loss())
    program = fluid.default_main_program()
    share_gradients(program, 0.5)
    reread = fluid.Program.parse_from_string(program.desc.serialize_to_string())
    counts = [[op.type for op in p.global_block().ops].count("c_allreduce_sum") for p in (reread, program.clone(True))]
    assert counts == [6, 0]


def test_torchruns_variables_become_paddles():
    os.environ.update(TORCHELASTIC_RUN_ID="x", RANK="2", LOCAL_RANK="0", WORLD_SIZE="3", MASTER_ADDR="first")
    job.set_paddle_variables()
    env = distributed.ParallelEnv()
    assert (env.rank, env.world_size, env.device_id, env.current_endpoint) == (2, 3, 0, "first:6172")
    assert list(fluid.contrib.reader.distributed_batch_reader(lambda: range(7))()) == [2, 5]
    assert list(fluid.dataloader.sampler.DistributedBatchSampler(range(6), 2)) == [[4, 5]]
    with pytest.raises(errors.ArgumentError, match="trainer 0 of 2, but it was launched as 2 of 3"):
        collective.Collective().init(role_maker.UserDefinedCollectiveRoleMaker(0, ["a:1", "b:1"]))


def test_files_are_split_in_runs():
    shares = []
    for rank in range(3):
        fleet = collective.Collective()
        fleet.init(role_maker.UserDefinedCollectiveRoleMaker(rank, ["a:1", "b:1", "c:1"]))
        shares.append("".join(fleet.split_files(list("abcdefg"))))
    assert shares == ["abc", "de", "fg"]


def test_a_fleet_of_one_trains_and_keeps_checkpoints(exe, tmp_path):
    fleet, weight = collective.Collective(), L.create_parameter([1], "float32", "w", is_bias=True)
    fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
    fleet.distributed_optimizer(fluid.optimizer.SGD(0.5)).minimize(L.mean(weight))
    exe.run(fleet.startup_program)
    assert fleet.load_check_point(exe, tmp_path, 0) is None
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        fleet.load_check_point(exe, tmp_path, 0, ignore_empty=False)
    for epoch in range(11):
        exe.run(fleet.main_program)
        fleet.save_check_point(exe, tmp_path, collective.TrainStatus(epoch))
    exe.run(fleet.startup_program)
    assert fleet.load_check_point(exe, tmp_path, 0) == collective.TrainStatus(10)
    assert np.array(fluid.global_scope().find_var(weight.name).get_tensor()) == [-5.5]
    (tmp_path / "__paddle_fleet_checkpoint__.10" / "fleet_train_status").write_text("{")
    with pytest.raises(errors.FormatError, match="epoch_no"):
        fleet.load_check_point(exe, tmp_path, 0)


@pytest.mark.parametrize("name", ["sharding", "localsgd", "dgc", "lamb", "sync_batch_norm"])
def test_a_strategy_that_would_change_results_is_refused(name):
    strategy = fleet_2.DistributedStrategy()
    setattr(strategy, name, True)
    with pytest.raises(errors.UnsupportedError, match=name):
        fleet_2.Fleet().init(is_collective=True, strategy=strategy)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: fleet_2.Fleet().init(), "needs parameter servers"),
        (lambda: fleet_2.Fleet().worker_num(), "call fleet.init first"),
        (lambda: setattr(fleet_2.DistributedStrategy(), "ampp", True), "no option 'ampp'"),
        (lambda: distributed.get_rank(group=1), "group must come from new_group"),
        (lambda: distributed.new_group([0, 1]), "distinct and below 1"),
        (lambda: distributed.reduce(L.ones([1], "float32"), 1), "dst must be one of the ranks"),
        (lambda: distributed.send(L.ones([1], "float32"), 1), "only in dygraph mode"),
        (lambda: distributed.spawn(print, gpu="0"), "no option 'gpu'"),
        (lambda: fleet_2.meta_parallel.PipelineLayer([]), "needs pipeline parallelism"),
        (lambda: distributed.sharding.group_sharded_parallel(None, None, "os"), "needs sharding"),
        (lambda: distributed.all_reduce(L.ones([1], "float32"), 4), "op must be"),
        (lambda: L.collective._c_reducescatter(L.ones([3], "float32"), 2), "must divide"),
    ],
)
def test_mistakes_name_the_line(attempt, message):
    with pytest.raises(errors.OarlockError, match=rf"test_one_process.py:\d+: .*{message}"):
        attempt()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--nnodes 2", "need a rendezvous"),
        ("--nnodes 2 --rendezvous first", "an address such as"),
        ("--node-rank 1", "must be below 1"),
        ("--gpus 0", "as many GPUs"),
    ],
)
def test_launch_checks_its_options(flags, message, monkeypatch):
    monkeypatch.setattr("oarlock.legacy.install", lambda **_: None)
    result = CliRunner().invoke(commands, ["launch", "--nproc", "2", *flags.split(), __file__])
    assert result.exit_code == 2 and message in result.output


def test_the_old_launchers_flags():
    os.environ["CUDA_VISIBLE_DEVICES"] = "4,5,6"
    flags = "--cluster_node_ips=a,b --node_ip=b --started_port=7000 --selected_gpus=5,6 --print_config=False"
    found = launch._options(launch._parser().parse_args([*flags.split(), __file__, "--log_dir", "its own"]))
    assert found.items() >= {"nproc": 2, "nnodes": 2, "node_rank": 1, "rendezvous": "a:7000", "log_dir": None}.items()
    assert (found["gpus"], found["arguments"][-2:]) == (["1", "2"], ["--log_dir", "its own"])
    with pytest.raises(errors.UnsupportedError, match="parameter servers"):
        launch._options(launch._parser().parse_args(["--server_num=2", __file__]))


def test_an_address_gives_its_interface():
    assert rendezvous.interface_of("127.0.0.1") in ("lo", "lo0")
    assert rendezvous.interface_of("127.0.1.1") == rendezvous.interface_of("127.0.0.1")
    assert rendezvous.interface_of("203.0.113.7") is None  # reserved for documentation


def test_a_server_is_waited_for_until_the_time_out():
    os.environ[job.TIMEOUT] = "0"
    with socket.socket() as server:
        server.bind((job.LOOPBACK, 0))
        endpoints = [f"{job.LOOPBACK}:{server.getsockname()[1]}"]
        with pytest.raises(errors.CommunicationError, match="nothing listened"):
            wait_server_ready(endpoints)
        server.listen()
        wait_server_ready(endpoints)
