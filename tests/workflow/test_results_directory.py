"""A build loses no dataset, and touches no file that it did not write."""

import json
import re
import shutil
import subprocess
import sys
import time

import pytest
from support.builds import build_dataset, read_tree, run_snakemake
from support.in_process_build import build_in_process

from visverify.build.install import install_results, lock_results
from visverify.cli import main
from visverify.dataset.read import open_dataset
from visverify.results import ResultPaths


def test_answers_can_be_scored_on_the_dataset_that_a_rebuild_replaced(built, config, reference):
    assert (
        main(["judge", "results/dataset", "--judge", "random", "--out", "results/dataset/answers.jsonl"]) == 0
    )
    output = run_snakemake(built, config | {"seed": 7}).stdout
    (previous,) = (built / "results/previous").iterdir()
    assert read_tree(previous) == read_tree(reference / "results/dataset")
    assert previous.name in (previous / "README.md").read_text()
    assert re.search(rf"Previous: {previous} \(1 replaced dataset in all, [\d.]+ MB", output)
    assert main(["score", str(previous), "results/dataset/answers.jsonl"]) == 0


def test_an_exclusion_alone_keeps_no_previous_dataset(built, config):
    excluded_id = next(open_dataset("results/dataset").rows())["id"]
    dataset = build_in_process(built, config | {"exclude": [excluded_id]})
    assert excluded_id not in {row["id"] for row in dataset.rows()}
    assert not (built / "results/previous").exists()


def test_a_failed_rebuild_leaves_the_dataset_and_the_report(built, config, reference):
    assert run_snakemake(built, config | {"min_object_px": 500}).returncode != 0
    for name in ("dataset", "report"):
        assert read_tree(built / "results" / name) == read_tree(reference / "results" / name)


def test_a_refused_second_build_changes_nothing(built, config):
    (built / "command.json").write_text(json.dumps(config))
    with lock_results(ResultPaths(built / "results")):
        before = read_tree(built / "results")
        assert main(["build", "--config", "command.json", "--seed", "2"]) == 2
        assert "another build is running" in run_snakemake(built, config | {"seed": 2}).stdout
        assert read_tree(built / "results") == before


def test_the_first_of_two_concurrent_builds_keeps_its_seed(built, config):
    (built / "command.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "visverify", "build", "--config", "command.json", "--seed", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        while not (built / "results/.visverify-work/config.json").exists():
            assert first.poll() is None
            time.sleep(0.01)
        assert main(["build", "--config", "command.json", "--seed", "2"]) == 2
    assert open_dataset("results/dataset").manifest.seed == 1


def test_the_users_own_files_beside_the_results_are_untouched(tmp_path, config, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / name for name in ("work/logs/train.log", "work/config.json", "classes.csv")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    before = [(path.read_text(), path.stat().st_mtime_ns) for path in paths]
    assert main(["build", config["exports"]["shapes"]["path"], "--out", ".", "--per-cell", "4"]) == 0
    assert [(path.read_text(), path.stat().st_mtime_ns) for path in paths] == before
    assert len(read_tree(tmp_path / "work")) == 2


@pytest.mark.parametrize("name", ["LICENSE", "croissant.json"])
@pytest.mark.parametrize("is_generated", [False, True])
def test_a_document_is_replaced_only_if_a_build_wrote_it(reference, tmp_path, name, is_generated):
    results, new_dataset = ResultPaths(tmp_path), reference / "results/dataset"
    install_results(new_dataset, reference / "results/report", results)
    generated = (path := results.dataset / name).read_bytes()
    path.write_bytes(old := generated + b"\n" if is_generated else b'{"name": "mine"}')
    install_results(new_dataset, reference / "results/report", results)
    assert path.read_bytes() == (generated if is_generated else old)


def test_an_edited_class_table_that_the_config_does_not_list_is_kept_and_reported(built, config):
    table = built / "results/classes.csv"
    table.write_bytes(edited := table.read_bytes().replace(b"plum,plum", b"plum,prune"))
    assert "the config does not list it" in run_snakemake(built, config).stdout
    assert table.read_bytes() == edited


def test_an_edited_class_table_that_the_config_lists_takes_effect(built, config):
    table = built / "results/classes.csv"
    table.write_bytes(table.read_bytes().replace(b"plum,plum", b"plum,prune"))
    dataset = build_dataset(built, config | {"classes": ["results/classes.csv"]})
    assert "prune" in {row["gt_class"] for row in dataset.rows()}


def test_a_report_directory_that_no_build_made_is_refused(config, tmp_path):
    (tmp_path / "results/report").mkdir(parents=True)
    (tmp_path / "results/report/index.html").write_text("mine")
    assert "results/report: visverify did not make this" in run_snakemake(tmp_path, config).stdout
    assert read_tree(tmp_path / "results") == {"report/index.html": b"mine"}


@pytest.mark.parametrize("name", ["o {x}", "o}"])
def test_braces_in_the_output_path_are_refused_in_one_line(config, tmp_path, capfd, name):
    assert main(["build", config["exports"]["shapes"]["path"], "--out", str(tmp_path / name)]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "braces" in line


def test_deleting_the_work_directory_does_not_make_the_class_table_look_edited(built):
    shutil.rmtree(built / "results/.visverify-work")
    assert not ResultPaths(built / "results").is_class_table_edited()


def test_an_unedited_class_table_of_release_0_1_is_recognised(tmp_path):
    (tmp_path / "work").mkdir()
    for name in ("classes.csv", "work/classes.csv"):
        (tmp_path / name).write_text("subset,label,name\n")
    assert not ResultPaths(tmp_path).is_class_table_edited()
