"""How near does `visverify judge` come to the rate that a System One server allows?

    python benchmarks/judge.py

A loopback server in another process takes 100 ms for each reply, so 32 connections allow 320 requests a
second. The time is that of the whole command, from reading the dataset to the last record.
"""

import multiprocessing
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.judge_dataset import run_judge, write_dataset
from support.judge_server import JudgeServer, accept_all_questions

REPLY_S, CONNECTIONS, ITEMS, TARGET_SHARE = 0.1, 32, 3200, 0.8


def run_server(parent: Connection) -> None:
    def reply_slowly(call):
        server.calls.clear()
        time.sleep(REPLY_S)
        return accept_all_questions(call)

    with JudgeServer(reply_slowly) as server:
        parent.send(server.url)
        parent.recv()


if __name__ == "__main__":
    parent_end, child_end = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=run_server, args=[child_end], daemon=True).start()
    with tempfile.TemporaryDirectory() as directory:
        rows = write_dataset(Path(directory), ITEMS // 2, ["detection"], size=(448, 364), grain=40)
        options = ["--base-url", parent_end.recv(), "--connections", CONNECTIONS]
        start, cpu_start = time.perf_counter(), time.process_time()
        code, records = run_judge(directory, Path(directory, "answers.jsonl"), "system-one:jev", *options)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    share = len(records) / seconds / (CONNECTIONS / REPLY_S)
    kilobytes = sum(len(row["judge_image"]["bytes"]) for row in rows) / len(rows) / 1000
    print(
        f"{len(records):,} requests with {kilobytes:.0f} kB images: {share:.0%} of the possible rate"
        f" (the target is {TARGET_SHARE:.0%}), at {1000 * cpu / len(records):.1f} ms of CPU each"
    )
    sys.exit(code or share < TARGET_SHARE)
