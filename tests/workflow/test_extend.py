"""`extend` and `exclude`."""

import json
from collections import Counter

import datasets
from support.builds import read_tree
from support.in_process_build import build_in_process

from visverify.cli import main
from visverify.dataset.read import open_dataset

PLUGIN = '''
from visverify.errors import box_error


@box_error("medium", band=(0.4, 0.6))
def box_halved(target, iou, rng):
    """The left half of the box."""
    x, y, width, height = target.box
    yield x, y, width // 2, height
'''


def read_rows(directory):
    return {
        row["id"]: row
        for row in open_dataset(directory / "results/dataset").rows(images=["image", "judge_image"])
    }


def test_extending_in_place_keeps_every_row_and_is_done_once(built, config, reference):
    (built / "halved.py").write_text(PLUGIN)
    changes = {"test_per_cell": 16, "train_per_cell": 8, "error_types": ["halved.py"], "seed": 4}
    (built / "more.json").write_text(json.dumps(config | changes))
    command = ["build", "--config", "more.json", "--extend", "results/dataset", "--out", "results"]
    assert main(command) == 0
    old_rows, rows = read_rows(reference), read_rows(built)
    assert {id: rows[id] for id in old_rows} == old_rows
    assert Counter(row["split"] for row in rows.values()) == {"test": 48, "dev": 6, "train": 24}
    assert "box_halved" in {row["error_type"] for row in rows.values()}
    assert open_dataset("results/dataset").manifest.parent.name == "dataset"
    assert str(built) not in (built / "results/dataset/manifest.json").read_text()

    files = read_tree(built / "results/dataset")
    assert main(command) == 0
    assert read_tree(built / "results/dataset") == files


def test_excluding_a_row_of_the_parent_replaces_its_pair(built, config, reference):
    old_rows = read_rows(reference)
    excluded = next(row for row in old_rows.values() if row["split"] == "test")
    changes = {"extend": str(reference / "results/dataset"), "exclude": [excluded["id"]]}
    manifest = build_in_process(built, config | changes).manifest
    rows = read_rows(built)
    assert excluded["source_id"] not in {row["source_id"] for row in rows.values()}
    assert old_rows.keys() - rows.keys() == set(manifest.retired_ids)
    assert len(rows) == len(old_rows)


def test_load_dataset_returns_the_new_rows_after_an_exclusion(built, config):
    def load_ids():
        rows = datasets.load_dataset(str(built / "results/dataset"), "detection", cache_dir=str(built / "hf"))
        return set(rows["test"]["id"])

    excluded_id = min(load_ids())
    rebuilt = build_in_process(built, config | {"exclude": [excluded_id]})
    ids = load_ids()
    assert ids == {row["id"] for row in rebuilt.rows(["detection"], ["test"])}
    assert excluded_id not in ids
