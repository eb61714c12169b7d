"""The whole workflow on the eight sources' formats, with generated images."""

import os
import re
import shutil
from collections import Counter

import datasets
import pytest
from PIL import Image
from support.builds import ROOT, build_dataset, list_pending_rules, read_tree
from support.in_process_build import build_in_process

from visverify import api
from visverify.cli import main
from visverify.demo import write_mirror


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The working directory of `dataset`. No test changes it."""
    return tmp_path_factory.mktemp("a directory")


@pytest.fixture(scope="module")
def config(directory):
    sizes = {"test_per_cell": 20, "dev_per_cell": 2}
    return write_mirror(directory / "mirror") | sizes | {"cache": str(directory / "cache")}


@pytest.fixture(scope="module")
def dataset(directory, config):
    return build_dataset(directory, config)


@pytest.fixture
def copy(dataset, directory, tmp_path):
    """Another working directory, with a copy of the results."""
    shutil.copytree(directory / "results", tmp_path / "results")
    return tmp_path


def load_split(dataset, task, split, cache_directory):
    return datasets.load_dataset(dataset.name, task, split=split, cache_dir=str(cache_directory))


def test_each_of_the_20_cells_is_full(dataset):
    cell_sizes = Counter((row["task"], row["domain"]) for row in dataset.rows())
    assert list(cell_sizes.values()) == [22] * 20


def test_every_source_and_error_type_has_items(dataset):
    assert len({row["source_dataset"] for row in dataset.rows()}) == 8
    assert len({row["error_type"] for row in dataset.rows()}) == 17


def test_a_fifth_of_the_correct_boxes_and_masks_are_jittered(dataset):
    counts = Counter((row["task"], row["domain"]) for row in dataset.rows() if "tp_jittered" in row["tags"])
    assert list(counts.values()) == [2] * 12


def test_one_process_another_hash_seed_and_another_directory_give_the_same_bytes(
    dataset, directory, config, tmp_path
):
    """The workflow's jobs ran with `PYTHONHASHSEED=1`, and this process has a random hash seed."""
    build_in_process(tmp_path, config | {"cache": "cache"})
    assert read_tree(tmp_path / "results/dataset") == read_tree(directory / "results/dataset")


def test_a_loaded_row_is_rendered_again_in_any_style(dataset, tmp_path):
    row = load_split(dataset, "segmentation", "dev", tmp_path / "hf")[0]
    output = tmp_path / "rendered"
    assert api.render(row).size == row["judge_image"].size
    assert (
        main(["render", dataset.name, "--style", "overlay_full", "--split", "dev", "--out", str(output)]) == 0
    )
    assert len(list(output.rglob("*.jpg"))) == 40
    assert (
        Image.open(output / f"segmentation/dev/{row['id']}.jpg").size == api.render(row, "overlay_full").size
    )


def test_a_changed_mirror_file_indexes_only_its_own_source_again(dataset, directory, config):
    path = next((directory / "mirror").rglob("lvis_v1_val.json.zip"))
    before = path.stat()
    os.utime(path)
    try:
        pending = list_pending_rules(directory, config)
    finally:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert {rule for rule in pending if rule.startswith("index_source")} == {"index_source=lvis"}


@pytest.mark.parametrize("domain", ["stret", "aerial"])
def test_preview_names_the_domains_that_it_can_use(dataset, directory, capsys, domain):
    assert main(["preview", "mask_leak", "--results", str(directory / "results"), "--domain", domain]) == 2
    assert "segmentation are everyday, medical, street, wildlife_underwater" in capsys.readouterr().err


@pytest.fixture
def tutorial_plugin(tmp_path):
    """The error type of the tutorial, whose notebook example is run too."""
    text = (ROOT / "docs/adding-an-error-type.md").read_text()
    source, notebook = re.findall(r"```python\n(.*?)```", text, re.S)
    exec(notebook, {})
    (tmp_path / "merged.py").write_text(source)
    return tmp_path / "merged.py"


def test_preview_draws_the_tutorials_error_type(tutorial_plugin, copy, capsys):
    options = ["--file", str(tutorial_plugin), "--results", str(copy / "results")]
    assert main(["preview", "box_merged", *options]) == 0
    assert re.search(r"box_merged: [1-9]\d+ of 200 objects", capsys.readouterr().out)
    assert Image.open(copy / "results/preview/box_merged.jpg").size == (1800, 1200)


def test_a_build_has_the_tutorials_error_type(tutorial_plugin, config, tmp_path):
    dataset = build_in_process(tmp_path, config | {"error_types": [tutorial_plugin.name]})
    rows = [row for row in dataset.rows() if row["error_type"] == "box_merged"]
    assert {row["severity"] for row in rows} == {"medium"}
    assert all(0.25 <= row["iou_with_gt"] < 0.6 for row in rows)
    for name in ("dataset/README.md", "report/counts.tsv", "report/index.html"):
        assert "box_merged" in (tmp_path / "results" / name).read_text()


@pytest.mark.parametrize("content", [b"<html>", None], ids=["damaged", "missing"])
def test_an_unreadable_source_stops_the_build_and_is_named(dataset, directory, tmp_path, capfd, content):
    shutil.copytree(directory / "mirror/images.cocodataset.org", tmp_path / "mirror/images.cocodataset.org")
    path = next((tmp_path / "mirror").rglob("annotations_trainval2017.zip"))
    path.write_bytes(content) if content else path.unlink()
    others = ", ".join(f"{name}: null" for name in dataset.manifest.sources if name != "coco")
    (tmp_path / "c.yaml").write_text(
        f"mirror: '{tmp_path}/mirror'\ncache: '{tmp_path}/cache'\nsources: {{{others}}}"
    )
    assert main(["build", "--config", str(tmp_path / "c.yaml"), "--out", str(tmp_path / "results")]) == 2
    cause, _ = capfd.readouterr().err.splitlines()
    assert "annotations_trainval2017.zip" in cause
