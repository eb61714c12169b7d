"""The real sample, and real users' exports."""

import csv
import json
import zipfile
from collections import Counter

import datasets
import numpy as np
import pytest
import yaml
from pycocotools import mask as coco
from support.builds import ROOT, build_dataset
from support.in_process_build import build_in_process

from visverify.cli import main
from visverify.dataset.read import open_dataset


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("sample")


@pytest.fixture(scope="module")
def dataset(sample, directory):
    config = yaml.safe_load((sample / "sample.yaml").read_text()) | {"mirror": str(sample / "mirror")}
    return build_dataset(directory, config)


@pytest.fixture(scope="module")
def coco_rows(dataset, sample):
    """Each box and mask item from COCO, with its annotation and its image as the source has them."""
    with zipfile.ZipFile(next((sample / "mirror").rglob("annotations_trainval2017.zip"))) as archive:
        source = json.loads(archive.read("annotations/instances_val2017.json"))
    images = {image["id"]: image for image in source["images"]}
    annotations = {f"{entry['image_id']}#{entry['id']}": entry for entry in source["annotations"]}
    rows = [row for row in dataset.rows(["detection", "segmentation"]) if row["source_dataset"] == "coco"]
    assert len(rows) > 150
    return [(row, entry := annotations[row["source_id"]], images[entry["image_id"]]) for row in rows]


def test_every_cell_source_and_error_type_has_items(dataset):
    rows = list(dataset.rows())
    assert len(rows) >= 1100
    assert len({(row["task"], row["domain"]) for row in rows}) == 20
    assert len({row["source_dataset"] for row in rows}) == 8
    assert len({row["error_type"] for row in rows}) == 17


def test_each_difference_from_the_plan_has_a_reason(dataset, directory):
    with (directory / "results/report/counts.tsv").open() as file:
        counts = list(csv.DictReader(file, delimiter="\t"))
    assert sum(int(line["planned"]) for line in counts) == 1200
    assert all(line["reason"] for line in counts if line["planned"] != line["built"])


def test_load_dataset_opens_each_task_and_split(dataset, directory):
    sizes = Counter((row["task"], row["split"]) for row in dataset.rows())
    assert len(sizes) == 6
    for (task, split), size in sizes.items():
        rows = datasets.load_dataset(dataset.name, task, split=split, cache_dir=str(directory / "hf"))
        assert len(rows) == size
        assert rows[0]["image"].mode == "RGB"


def test_coco_items_are_openly_licensed_single_objects_credited_by_their_flickr_page(coco_rows):
    for row, annotation, image in coco_rows:
        flickr_id = image["flickr_url"].rpartition("/")[2].partition("_")[0]
        assert image["license"] in (4, 5, 7, 8)
        assert not annotation["iscrowd"]
        assert f"https://www.flickr.com/photo.gne?id={flickr_id}" in row["attribution"]


def test_coco_ground_truth_is_what_pycocotools_reads_in_the_source(coco_rows):
    for row, annotation, image in coco_rows:
        if row["task"] == "detection":
            assert np.allclose(row["gt_bbox"], annotation["bbox"], atol=1)
        else:
            parts = coco.frPyObjects(annotation["segmentation"], image["height"], image["width"])
            assert row["gt_mask"]["counts"] == coco.merge(parts)["counts"].decode()


def test_the_completeness_preset_gives_items_of_verified_sources_only(sample, tmp_path):
    config = yaml.safe_load((ROOT / "config/presets/completeness.yaml").read_text())
    config["sources"] = dict.fromkeys(["open_images", "plantdoc", "isic", "rf100_vl"])
    config |= {"mirror": str(sample / "mirror"), "test_per_cell": 20, "dev_per_cell": 0}
    rows = list(build_in_process(tmp_path, config).rows(["completeness"]))
    assert {row["domain"] for row in rows} == {"everyday", "documents_ui"}
    assert {row["source_dataset"] for row in rows} <= {"lvis", "doclaynet", "publaynet"}


def test_the_real_exports_build_with_one_command(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["build", *map(str, sorted((sample / "user_exports").iterdir()))]) == 0
    cells = Counter((row["domain"], row["task"]) for row in open_dataset("results/dataset").rows())
    assert len(cells) == 8
    assert ("plantdoc_voc", "segmentation") not in cells
    assert min(cells.values()) >= 16
