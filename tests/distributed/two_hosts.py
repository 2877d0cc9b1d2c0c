"""Runs jobs across two hosts, made of network namespaces that a veth pair joins. It needs Linux and root.

    python tests/distributed/two_hosts.py [CHECK...]

The namespaces have no names and no other link, and vanish with the processes that hold them.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import problem

HERE = Path(__file__).resolve().parent
ADDRESSES, CUT_TIMEOUT = ("10.77.0.1", "10.77.0.2"), int(os.environ.get("CUT_TIMEOUT", 20))
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


class Host:
    def __init__(self, stack):
        self.stack = stack
        holder = ["unshare", "--net", "sh", "-c", "echo; read _"]
        self.holder = stack.enter_context(subprocess.Popen(holder, stdin=subprocess.PIPE, **PIPES))
        if refusal := self.holder.stdout.readline().strip():
            raise SystemExit(refusal)
        self.enter = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]

    def run(self, command):
        return subprocess.run([*self.enter, *command.split()], check=True, **PIPES).stdout

    def python(self, folder, *arguments, **env):
        command = [*self.enter, sys.executable, *map(str, arguments)]
        process = self.stack.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | env, **PIPES))
        self.stack.callback(process.terminate)
        return process


@contextlib.contextmanager
def two_hosts():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        hosts = Host(stack), Host(stack)
        hosts[0].run(f"ip link add name wire type veth peer name wire netns {hosts[1].holder.pid}")
        for host, address in zip(hosts, ADDRESSES):
            for command in (f"addr add {address}/24 dev wire", "link set wire up", "link set lo up"):
                host.run(f"ip {command}")
        yield hosts, Path(folder)


def launch(hosts, folder, *arguments):
    shared = f"-m oarlock launch --nproc 1 --nnodes 2 --rendezvous {ADDRESSES[0]}:6170 --device cpu".split()
    return [host.python(folder, *shared, *arguments, OMP_NUM_THREADS="1") for host in hosts]


def outputs(jobs, status=0):
    texts = [job.communicate(timeout=600)[0] for job in jobs]
    assert [job.returncode for job in jobs] == [status] * len(jobs), "".join(texts)
    return texts


def distance(found, expected):
    return max(float(np.abs(found[name] - expected[name]).max()) for name in expected)


def final_weights(folder):
    found = [dict(np.load(folder / f"{rank}.npz")) for rank in (0, 1)]
    assert distance(*found) == 0 and distance(found[0], problem.trained()) < 1e-5
    return found[0]


def agreement(hosts, folder):
    outputs(launch(hosts, folder, "--as", "1.8", HERE / "ways.py"))
    found = [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in (0, 1)]
    ways = [key for key in found[0] if isinstance(key, tuple)]
    worst = max(distance(each[way], problem.trained()) for each in found for way in ways)
    assert worst < 1e-5, worst
    return f"{len(ways)} ways of training end within {worst:.1e} of one worker on whole batches"


def restart(hosts, folder):
    for name in ("calm", "killed"):
        (folder / name).mkdir()
        texts = outputs(launch(hosts, folder / name, "--max-restarts", 1, HERE / "resuming.py", name))
    assert "rank 1 was killed by SIGKILL" in texts[1] and all("from step 3" in text for text in texts), texts
    assert distance(final_weights(folder / "calm"), final_weights(folder / "killed")) == 0
    return "after SIGKILL and a restart, the weights equal an undisturbed run's exactly"


def failure(hosts, folder):
    texts = outputs(launch(hosts, folder, HERE / "resuming.py", "raises"), status=1)
    assert all(text.endswith("rank 1 failed: KeyError: 'no such sample'\n") for text in texts), texts
    return "both hosts end with rank 1's own error"


def cut_link(hosts, folder):
    jobs = launch(hosts, folder, "--timeout", CUT_TIMEOUT, HERE / "resuming.py", "goes on")
    for job in jobs:
        assert any(line.endswith("] step\n") for line in job.stdout), "the job did not start"
    sockets = [[line.split()[3] for line in host.run("ss -Hltn").splitlines()] for host in hosts]
    assert [{each.partition(":")[0] for each in own} for own in sockets] == [{each} for each in ADDRESSES], sockets
    hosts[1].run("ip link set wire down")
    start = time.monotonic()
    for job in jobs:
        assert any("CommunicationError" in line for line in job.stdout)
    noticed = time.monotonic() - start
    last = [text.partition("oarlock launch: ")[2].partition("\n")[0] for text in outputs(jobs, status=1)]
    ended = time.monotonic() - start
    assert noticed < CUT_TIMEOUT + 2 and ended < CUT_TIMEOUT + 15, (noticed, ended)
    return f"with --timeout {CUT_TIMEOUT}, errors after {noticed:.1f} s and no process after {ended:.1f} s: {last}"


def torchrun(hosts, folder):
    flags = f"-m torch.distributed.run --nnodes 2 --master-addr {ADDRESSES[0]} --master-port 6170".split()
    worker = ["-m", "oarlock", "run", "--device", "cpu", HERE / "resuming.py", "calm"]
    outputs([host.python(folder, *flags, "--node-rank", rank, *worker) for rank, host in enumerate(hosts)])
    final_weights(folder)
    return "trains as one worker does"


def old_launcher(hosts, folder):
    command = f"-m oarlock run --device cpu -m paddle.distributed.launch --cluster_node_ips {','.join(ADDRESSES)}"
    outputs([host.python(folder, *command.split(), HERE / "resuming.py", "calm") for host in hosts])
    final_weights(folder)
    return "trains as one worker does"


def by_hand(hosts, folder):
    env = {"PADDLE_TRAINER_ENDPOINTS": ",".join(f"{each}:6170" for each in ADDRESSES), "PADDLE_TRAINERS_NUM": "2"}
    worker = ["-m", "oarlock", "run", "--device", "cpu", HERE / "resuming.py", "calm"]
    outputs([host.python(folder, *worker, PADDLE_TRAINER_ID=str(rank), **env) for rank, host in enumerate(hosts)])
    final_weights(folder)
    return "trains as one worker does"


if __name__ == "__main__":
    checks = {each.__name__: each for each in (agreement, restart, failure, cut_link, torchrun, old_launcher, by_hand)}
    for name in sys.argv[1:] or checks:
        with two_hosts() as (hosts, folder):
            print(f"{name}: {checks[name](hosts, folder)}", flush=True)
