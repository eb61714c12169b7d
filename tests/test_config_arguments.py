"""Repeated `--config` files."""

import pytest
from support.export_files import NAMES, PHOTO, ROW, write_files

from visverify.build import launch
from visverify.cli import main


@pytest.fixture
def parse_build_settings(tmp_path, monkeypatch):
    """Return a function that gives the settings of `visverify build` with its configs, without a build."""
    monkeypatch.chdir(
        write_files(tmp_path, {"pets/a.jpg": PHOTO, "pets/a.txt": ROW, "pets/data.yaml": NAMES})
    )
    calls = []
    monkeypatch.setattr(launch, "run_workflow", lambda settings, cores: calls.append(settings))

    def parse_settings(first_config, second_config, *arguments):
        write_files(tmp_path, {"first.yaml": first_config, "second.yaml": second_config})
        assert main(["build", *arguments, "--config", "first.yaml", "--config", "second.yaml"]) == 0
        return calls.pop()

    return parse_settings


def test_a_second_config_keeps_the_other_keys_of_the_first(parse_build_settings):
    settings = parse_build_settings("mirror: http://127.0.0.1:9\nseed: 1", "seed: 2")
    assert (settings.mirror, settings.seed) == ("http://127.0.0.1:9", 2)


def test_an_option_overrides_every_config(parse_build_settings):
    assert parse_build_settings("seed: 1", "seed: 2", "--seed", "3").seed == 3


def test_the_blocks_of_one_export_are_merged(parse_build_settings):
    first_config = "exports: {mine: {path: pets, license: MIT, attribution: first}, other: {path: .}}"
    exports = parse_build_settings(first_config, "exports: {mine: {attribution: second}}", "pets").exports
    assert {name: (x.license, x.attribution) for name, x in exports.items()} == {"mine": ("MIT", "second")}
