"""The workflow as Snakemake sees it: declared inputs, imports, reports and output."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from support.builds import SNAKEFILE, build_dataset, read_tree, run_snakemake, write_export
from support.in_process_build import build_in_process

from visverify.cli import main

PINNED_IDS = Path(__file__).with_name("pinned_ids.txt")


def test_item_ids_are_the_pinned_ones(tmp_path):
    """A change here discards users' answers: make it on purpose, and say so in the changelog."""
    rows = build_in_process(tmp_path, write_export(tmp_path / "shapes")).rows()
    lines = sorted(
        f"{row['task']} {row['split']} {row['source_id']} {row['error_type']} {row['id']}" for row in rows
    )
    (tmp_path / PINNED_IDS.name).write_text("\n".join([*lines, ""]))
    assert lines == PINNED_IDS.read_text().splitlines(), f"the new ids are in {tmp_path / PINNED_IDS.name}"


def test_each_job_runs_where_only_its_declared_inputs_exist(tmp_path, config, reference):
    """`--shadow` is no such test: the jobs' paths are absolute."""
    plan = run_snakemake(tmp_path, config, "--dry-run").stdout
    jobs = re.findall(r"^(?:local)?rule (\w+):\n    input: (.*)\n    output: (.*)\n", plan, re.MULTILINE)
    assert len(jobs) >= 11
    results, store = tmp_path / "results", tmp_path / "store"
    for rule, inputs, outputs in jobs:
        for path in list_paths_under(results, inputs):
            copy_path(store / path, results / path)
        targets = [str(results / path) for path in list_paths_under(results, outputs)]
        process = run_snakemake(tmp_path, config, *targets, "--allowed-rules", rule, "--notemp")
        assert f"(Rule: {rule})" in process.stdout, process.stdout
        assert process.returncode == 0, process.stdout
        for path in list_paths_under(results, outputs):
            copy_path(results / path, store / path)
        if rule == "install_results":
            assert read_tree(results / "dataset") == read_tree(reference / "results/dataset")
        shutil.rmtree(results)


def list_paths_under(directory, listing):
    paths = (Path(re.sub(r" \(.*\)$", "", entry)) for entry in listing.split(", "))
    return [path.relative_to(directory) for path in paths if path.is_relative_to(directory)]


def copy_path(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, destination)


def test_a_module_import_builds_with_its_own_config_on_one_core(built, config):
    (built / "Snakefile").write_text(
        f"module bench:\n    snakefile: {str(SNAKEFILE)!r}\n    config: {config | {'seed': 3}!r}\n\n"
        "use rule * from bench as bench_*\n\n"
        "rule all:\n    default_target: True\n    input: rules.bench_all.input\n"
    )
    assert build_dataset(built, None, snakefile="Snakefile", cores=1).manifest.seed == 3


def test_an_including_workflow_keeps_its_config_keys_hooks_and_default_rule(built, config):
    (built / "parent.yaml").write_text(json.dumps(config | {"seed": 4, "samples": ["a"]}))
    (built / "Snakefile").write_text(
        'configfile: "parent.yaml"\n\nonsuccess:\n    open("parent_hook", "w")\n\n'
        "rule all:\n    input: lambda wildcards: rules.visverify_all.input\n\n"
        f"include: {str(SNAKEFILE)!r}\n"
    )
    assert build_dataset(built, None, snakefile="Snakefile").manifest.seed == 4
    assert (built / "parent_hook").exists()


def test_snakemakes_report_carries_the_counts_and_the_audit_report(reference, config, tmp_path):
    process = run_snakemake(reference, config, "--report", str(tmp_path / "report.zip"))
    assert process.returncode == 0, process.stdout
    names = {Path(name).name for name in zipfile.ZipFile(tmp_path / "report.zip").namelist()}
    assert names >= {"counts.tsv", "summary.txt", "index.html"}


def test_both_entry_points_end_with_the_same_summary(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    config = write_export(tmp_path / "my {shapes}") | {"test_per_cell": 4}
    output = run_snakemake(tmp_path, config, is_forked=False).stdout
    assert main(["build", "--config", "config.json"]) == 0
    summary = capfd.readouterr().out
    assert summary.startswith("Built 18 items")
    assert re.search(r"shapes +6 +6 +6\n", summary)
    assert output.endswith(summary)
    assert "Warning" not in output.removesuffix(summary)  # such as one of a leaked semaphore


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 1", "unknown field `sede`"),
        ("exclude: [a]\nexclude: [b]", "`exclude` is set twice"),
        ("exclude: [0123]", "put the text in quotes"),
    ],
)
def test_a_mistake_in_the_config_stops_the_build_with_one_line(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text + "\nmirror: .")
    process = run_snakemake(tmp_path, None, "--configfile", "mine.yaml")
    assert process.returncode != 0
    assert message in process.stdout.splitlines()[-1]


def test_a_failed_job_is_one_line_on_the_terminal_and_a_traceback_in_its_log(tmp_path, capfd):
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/annotations.json").write_text('{"images": [{"id": 1')
    assert main(["build", str(tmp_path / "labels"), "--out", str(tmp_path / "results")]) == 2
    cause, location = capfd.readouterr().err.splitlines()
    assert cause.startswith(f"visverify: {tmp_path}")
    (log,) = Path(location.rpartition(" are in ")[2]).parent.glob("index_source.*")
    assert "Traceback" in log.read_text()


def test_a_failed_build_shows_the_warnings_of_its_export(tmp_path, capfd):
    write_export(tmp_path / "shapes")
    (tmp_path / "shapes/0.png").unlink()
    options = ["--config", str(tmp_path / "large.yaml"), "--out", str(tmp_path / "results")]
    (tmp_path / "large.yaml").write_text(f"min_object_px: 500\ncache: '{tmp_path}/cache'")
    assert main(["build", str(tmp_path / "shapes"), *options]) == 2
    assert re.search(r"^Warning: .*0\.png", capfd.readouterr().err, re.MULTILINE)
