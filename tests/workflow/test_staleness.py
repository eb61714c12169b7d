"""A build never takes results of other settings, files or code as current."""

import json
import shutil

import pytest
from support.builds import build_dataset, list_pending_rules, read_tree, run_snakemake

from visverify.build.phases import define_phases
from visverify.cli import main
from visverify.config_loader import load_settings

FROM_PLANNING = {"plan_items", "render_shards", "assemble_dataset", "audit_dataset", "install_results"}
FROM_SAMPLING = {"sample_images", "fetch_images=shapes", "split_images", *FROM_PLANNING}


def build_with_command(config, *options):
    with open("command.json", "w") as file:  # noqa: PTH123
        json.dump(config, file)
    assert main(["build", "--config", "command.json", *options]) == 0


def test_a_build_without_hooks_has_the_requested_seed(built, config):
    assert build_dataset(built, config | {"seed": 7}, "--no-hooks").manifest.seed == 7
    assert "Nothing to be done" in run_snakemake(built, config | {"seed": 7}).stdout


def test_two_working_directories_agree_on_what_the_results_hold(built, config, reference):
    def list_annotations(dataset):
        return sorted((row["task"], row["source_id"], row["error_type"]) for row in dataset.rows())

    expected = list_annotations(build_dataset(built, config))
    build_with_command(config, "--seed", "7")
    dataset = build_dataset(built, config | {"style": "crop_tight"}, "report")
    assert dataset.manifest.seed == 0
    assert list_annotations(dataset) == expected


def test_a_build_interrupted_in_another_directory_does_not_leak_into_this_one(built, config, reference):
    other = config | {"seed": 7, "results": str(built / "results")}
    assert run_snakemake(built / "other", other, "--until", "assemble_dataset").returncode == 0
    build_dataset(built, config)
    assert read_tree(built / "results/dataset") == read_tree(reference / "results/dataset")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, set()),
        ({"connections": 3}, set()),
        ({"seed": 1}, FROM_SAMPLING),
        ({"style": "crop_tight"}, FROM_PLANNING),
    ],
)
def test_a_setting_reruns_only_its_phase_and_those_after_it(reference, config, change, expected):
    assert list_pending_rules(reference, config | change) == expected


def test_an_error_type_file_reruns_only_planning_and_the_phases_after_it(reference, config, tmp_path):
    (tmp_path / "mine.py").touch()
    changes = {"error_types": [str(tmp_path / "mine.py")]}
    assert list_pending_rules(reference, config | changes) == FROM_PLANNING


def test_an_edited_error_type_file_changes_only_the_fingerprint_of_planning(config, tmp_path):
    (path := tmp_path / "mine.py").write_text("BAND = 0.4, 0.6")
    settings = load_settings(config | {"error_types": [str(path)], "results": str(tmp_path / "results")})
    before = define_phases(settings)
    path.write_text("BAND = 0.4, 0.5")
    after = define_phases(settings)
    assert after.images.directory == before.images.directory
    assert after.dataset.directory != before.dataset.directory


def test_another_version_of_a_library_reruns_everything(reference, config, tmp_path, monkeypatch):
    (tmp_path / "simplejpeg-99.dist-info").mkdir()
    (tmp_path / "simplejpeg-99.dist-info/METADATA").write_text("Name: simplejpeg\nVersion: 99\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    pending = list_pending_rules(reference, config, is_forked=False)
    assert pending > {"index_source=shapes", *FROM_SAMPLING}


@pytest.mark.parametrize("pattern", ["dataset/detection/test-*", "dataset/manifest.json", "report/pictures"])
def test_a_deleted_file_is_pending_again(built, config, pattern):
    next((built / "results").glob(pattern)).rename(built / "deleted")
    assert "install_results" in list_pending_rules(built, config)


def test_a_dataset_put_in_place_of_the_current_one_is_replaced(built, config, reference):
    shutil.rmtree(built / "results/dataset")
    shutil.copytree(reference / "results/dataset", built / "results/dataset")
    manifest = built / "results/dataset/manifest.json"
    manifest.write_text(manifest.read_text().replace('"seed": 0', '"seed": 7'))
    assert build_dataset(built, config).manifest.seed == 0
    assert list_pending_rules(built, config) == set()
