"""Measure the CPU time and peak memory of the audit and the report as a split grows.

python benchmarks/audit.py DATASET [--items 20000 200000] [--split train]

The rows of DATASET are repeated under new ids. Their images are truncated after the header, which is all
that the audit parses, so the time excludes reading and hashing image bytes. Each size runs in a new process.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from visverify.audit.image_writer import ImageWriter
from visverify.audit.report import write_report
from visverify.audit.runner import audit_dataset
from visverify.dataset.read import open_dataset
from visverify.dataset.schema import IMAGE_COLUMNS, create_schema
from visverify.hashing import compute_digest, compute_sha256
from visverify.manifest import MANIFEST, Count, Shard
from visverify.tasks import OBJECT_TASKS, SPLITS

HEADER_BYTES = 2000
KEY_COLUMNS = ("id", "photo_id", "group_id", "pair_id")


def write_large_dataset(dataset_name, item_count, split, directory):
    dataset = open_dataset(dataset_name)
    rows = [
        row | {column: {"bytes": row[column]["bytes"][:HEADER_BYTES]} for column in IMAGE_COLUMNS}
        for row in dataset.rows(images=IMAGE_COLUMNS)
    ]
    copy_count, shards = -(-item_count // len(rows)), {}
    for task in OBJECT_TASKS:
        task_rows = [row | {"split": split} for row in rows if row["task"] == task]
        path = directory / task / f"{split}-00000-of-00001.parquet"
        path.parent.mkdir(parents=True)
        with pq.ParquetWriter(path, create_schema(task)) as writer:
            for index in range(copy_count):
                copies = [
                    row | {key: compute_digest(row[key], index) for key in KEY_COLUMNS} for row in task_rows
                ]
                writer.write_table(pa.Table.from_pylist(copies, create_schema(task)), row_group_size=100)
        shards[f"{task}/{path.name}"] = Shard(task, split, copy_count * len(task_rows), compute_sha256(path))
    counts = Counter((row["task"], row["domain"], split, row["error_type"]) for row in rows)
    manifest = dataset.manifest
    manifest.shards = shards
    manifest.counts = [Count(*key, copy_count * count, copy_count * count) for key, count in counts.items()]
    manifest.config["train_items_per_photo"] = 20
    for cap in manifest.raised_caps:
        cap.items, cap.limit = copy_count * cap.items, None
    (directory / MANIFEST).write_bytes(msgspec.json.encode(manifest))


def measure_audit(directory):
    start = time.process_time()
    dataset = open_dataset(directory / "dataset")
    audit, items = audit_dataset(dataset, image_writer=ImageWriter(directory / "report/pictures"))
    write_report(dataset.manifest, audit, items, [], directory / "report")
    seconds, peak_mb = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{audit.items:,} items: {seconds:.1f} s of CPU, {1000 * seconds / audit.items:.2f} ms per item, "
        f"{peak_mb:,.0f} MB, {'passed' if audit.ok else 'FAILED'}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--items", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--split", choices=SPLITS, default="train")
    args = parser.parse_args()
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as executor:
        for item_count in args.items:
            with tempfile.TemporaryDirectory() as directory:
                arguments = args.dataset, item_count, args.split, Path(directory, "dataset")
                executor.submit(write_large_dataset, *arguments).result()
                print(executor.submit(measure_audit, Path(directory)).result())


if __name__ == "__main__":
    main()
