"""Times jieba's paddle mode, or LAC, on oarlock and on a real release, in turn. A step is all the sentences.

    python benchmarks/jieba_cut.py --paddle /path/to/python3.7               # with paddlepaddle-tiny 1.6.1 and jieba
    python benchmarks/jieba_cut.py lac lac_batch --paddle /path/to/python3.7  # with paddlepaddle 1.8.5 and LAC

Sentences are cut one at a time, except in lac_batch. Each peer is judged by its best thread count.
"""

# ruff: noqa: RUF001
import argparse
import itertools
import shlex
import sys

import report
import turns
from workload import answer_requests

SENTENCES = [
    "雨停了。",
    "码头上的灯一直亮到天明。",
    "老周把刚钓上来的鲤鱼又放回了河里。",
    "从成都到西安的火车每天有二十多班。",
    "请在星期五之前把报销单交到三楼的财务室。",
    "这个软件升级以后，打开文件的速度快了不少。",
    "陈晓燕在武汉大学读完硕士，回到家乡开了一间书店。",
    "气象台预计，本周末华北平原的最低气温将降到零下八度。",
    "虽然排练的时间很短，合唱团还是在比赛中拿到了第二名。",
    "2021年4月，这座跨江大桥正式通车，两岸之间的车程从50分钟缩短到了10分钟。",
    "博物馆新开的展厅里陈列着三百多件宋代瓷器，其中有一半是第一次和观众见面。",
    "为了弄清楚候鸟为什么改变了迁徙路线，研究小组在鄱阳湖边住了整整两个冬天，记下了上万条观测数据。",
]
WORKLOADS = ("jieba", "lac", "lac_batch")


def jieba_step():
    import jieba

    jieba.enable_paddle()
    if not jieba.check_paddle_install["is_paddle_installed"]:
        raise SystemExit("Error: jieba fell back to its dictionary")
    return lambda: sum(len(jieba.lcut(sentence, use_paddle=True)) for sentence in SENTENCES)


def lac_step(batched):
    from LAC import LAC

    model = LAC(mode="lac")
    return lambda: len(model.run(SENTENCES) if batched else list(map(model.run, SENTENCES)))


def serve(workload: str) -> None:
    import paddle  # noqa: F401  (if this failed inside jieba, it would run pip)

    answer_requests(jieba_step() if workload == "jieba" else lac_step(workload == "lac_batch"), itertools.repeat(()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["jieba"], help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--paddle", default="", help="the command of a Python that has Paddle and the library")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a turn")
    parser.add_argument("--serve", choices=WORKLOADS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve)
        return
    if set(args.workloads) - set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    peers = [turns.Peer("oarlock", [sys.executable, "-m", "oarlock", "run", __file__, "--serve"])]
    if args.paddle:
        peers.append(turns.Peer("Paddle", [*shlex.split(args.paddle), __file__, "--serve"]))
    print(report.HEADING)
    for workload in args.workloads:
        results = turns.compare(peers, workload, turns.thread_counts(), args.rounds, args.seconds)
        report.print_peers(workload, results)


if __name__ == "__main__":
    main()
