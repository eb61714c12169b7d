"""Time `visverify score` on 6,600 answers, start-up included, against a plain scikit-learn bootstrap.

python benchmarks/score.py DATASET

DATASET is any built dataset directory. Its rows are repeated up to the full benchmark's size.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import precision_recall_fscore_support

from visverify.dataset.read import open_dataset
from visverify.dataset.schema import create_schema
from visverify.scoring.statistics import RESAMPLES

ANSWERS = 6600
TARGET_S = 3


def write_large_dataset(source: Path, directory: Path) -> list[dict]:
    """Write ANSWERS test rows, each in a group of its own: the most work for the bootstrap."""
    dataset = open_dataset(source)
    repeated = islice(cycle(dataset.rows(splits=["test"])), ANSWERS)
    rows = [row | {"id": f"{n:016x}", "group_id": str(n)} for n, row in enumerate(repeated)]
    shutil.copy(source / "manifest.json", directory)
    remaining_rows = rows
    for path, (task, split) in dataset.shards.items():
        shard_rows = [row for row in remaining_rows if (row["task"], row["split"]) == (task, split)]
        remaining_rows = [row for row in remaining_rows if (row["task"], row["split"]) != (task, split)]
        (directory / path).parent.mkdir(exist_ok=True)
        pq.write_table(
            pa.Table.from_pylist(shard_rows, create_schema(task)), directory / path, row_group_size=100
        )
    return rows


def make_answer(row: dict, p_correct: float) -> dict:
    record = {"id": row["id"], **row["expected"], "choice": row["choice_answer"], "latency_s": 1, "cost": 1}
    return record | {"annotation_correct": p_correct >= 0.5, "p_correct": p_correct}


def time_command(*arguments: object) -> tuple[float, float]:
    """The wall and CPU seconds of one command."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "visverify", *map(str, arguments)], check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(source: Path) -> None:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        rows = write_large_dataset(source, directory)
        is_incorrect, p_correct = np.array([not row["is_correct"] for row in rows]), random.random(ANSWERS)
        lines = [json.dumps(make_answer(row, p)) for row, p in zip(rows, p_correct.tolist(), strict=True)]
        (directory / "answers.jsonl").write_text("\n".join(lines))
        wall, cpu = min(
            time_command("score", directory, directory / "answers.jsonl", "--error-rate", 0.03)
            for _ in range(3)
        )

    start = time.process_time()
    for picks in random.integers(ANSWERS, size=(RESAMPLES, ANSWERS)):
        precision_recall_fscore_support(is_incorrect[picks], p_correct[picks] < 0.5, average="binary")
    plain = time.process_time() - start
    print(f"visverify score, every metric: {wall:.2f} s wall, {cpu:.2f} s CPU (target: under {TARGET_S} s)")
    print(f"scikit-learn, the headline's intervals alone: {plain:.2f} s CPU, {plain / cpu:.1f} times as much")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
