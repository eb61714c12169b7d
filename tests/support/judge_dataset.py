"""A small dataset for judges, and the command that judges it."""

import json

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from support.judge_server import JudgeServer
from support.published import make_manifest

from visverify import files, images
from visverify.cli import main
from visverify.dataset.schema import create_schema
from visverify.hashing import compute_digest, compute_sha256
from visverify.manifest import Shard
from visverify.tasks import OBJECT_TASKS

DOMAINS = ("aerial", "street")


def make_jpeg(seed, size=(320, 280), grain=4):
    noise = np.random.default_rng(seed).integers(0, 256, (grain, grain, 3), np.uint8)
    return images.encode_jpeg(images.resize_image(noise, size))


def write_dataset(directory, per_cell=2, tasks=OBJECT_TASKS, **image_options):
    """Write items that each have their own image and proposed class, and return the `test` rows."""
    rows = []
    for task in tasks:
        for split, count in (("test", per_cell), ("dev", 2)):
            start = len(rows)
            rows += [make_row(start + n, task, split, **image_options) for n in range(count * len(DOMAINS))]
    write_rows(directory, rows)
    return [row for row in rows if row["split"] == "test"]


def write_rows(directory, rows, **manifest_fields):
    shards = {}
    for task, split in dict.fromkeys((row["task"], row["split"]) for row in rows):
        shard_rows = [row for row in rows if (row["task"], row["split"]) == (task, split)]
        path = f"{task}/{split}-00000-of-00001.parquet"
        (directory / task).mkdir(parents=True, exist_ok=True)
        pq.write_table(
            pa.Table.from_pylist(shard_rows, create_schema(task)), directory / path, row_group_size=100
        )
        shards[path] = Shard(task, split, len(shard_rows), compute_sha256(directory / path))
    contents = make_manifest(shards=shards, config={"style": "crop_context"}, **manifest_fields)
    files.write_file(directory / "manifest.json", msgspec.json.encode(contents))
    files.write_file(directory / "questions.json", (files.PIPELINE / "questions.json").read_bytes())


def make_row(index, task, split, **image_options):
    is_correct, proposed = bool(index % 2), f"proposed {index}"
    gt_class = proposed if is_correct else f"true {index}"
    image = {"bytes": make_jpeg(index, **image_options), "path": None}
    row = {
        "id": compute_digest(index),
        "task": task,
        "split": split,
        "domain": DOMAINS[index // 2 % len(DOMAINS)],
        "source_dataset": "generated",
        "source_id": f"{index}#1",
        "photo_id": compute_digest("photo", index),
        "image": image,
        "judge_image": image,
        "proposed_class": proposed,
        "gt_class": gt_class,
        "class_description": f"described {index}",
        "is_correct": is_correct,
        "error_type": "none" if is_correct else "class_swap_random",
        "severity": "none" if is_correct else "easy",
        "expected": {"class_correct": is_correct, "annotation_correct": is_correct},
        "tags": [],
    }
    if task == "classification":
        return row | {"choice_options": ["ant", gt_class, "cat", "dog"], "choice_answer": gt_class}
    return row | {"proposed_bbox": [40, 50, 100, 80], "gt_bbox": [40, 50, 100, 80], "iou_with_gt": 1.0}


def run_judge(dataset, output_path, spec, *options):
    """Run `visverify judge`, and return its exit code and the records by id."""
    code = main(["judge", str(dataset), "--judge", spec, "--out", str(output_path), *map(str, options)])
    return code, read_records(output_path)


def run_judge_with_server(dataset, spec, script, *options):
    """As `run_judge`, with `out.jsonl` in the dataset and a scripted server, whose calls are returned too."""
    with JudgeServer(script) as server:
        return *run_judge(
            dataset, dataset / "out.jsonl", spec, "--base-url", server.url, *options
        ), server.calls


def read_records(path):
    records = [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    by_id = {record["id"]: record for record in records}
    assert len(by_id) == len(records), "an id is repeated"
    return by_id
