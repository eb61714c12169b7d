import json

import msgspec
import pytest

from visverify.cli.build import load_export_settings
from visverify.config import Settings
from visverify.config_loader import load_settings, read_config
from visverify.exceptions import UserError
from visverify.files import PIPELINE


def test_the_default_is_the_full_benchmark():
    settings = load_settings()
    assert sum(map(len, settings.tasks.values())) * (settings.test_per_cell + settings.dev_per_cell) == 6600
    assert len(settings.source_names) == 8


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"sede": 1}, "unknown field `sede`"),
        ({"seed": "one"}, "`seed`: Expected `int`"),
        ({"test_per_cell": 7}, "`test_per_cell`.*multiple of 2"),
        ({"style": "tight"}, "`style`"),
        ({"mirror": "no/such/directory"}, "`mirror`: no/such/directory does not exist"),
        ({"sources": {"coco": {"phots": "x"}}}, "`sources.coco`.*unknown field `phots`"),
        ({"sources": {"rf100_vl": {"subsets": {"arial": []}}}}, "`sources.rf100_vl.subsets.arial`"),
        ({"sources": {"rf100_vl": {"subsets": {"street": ["bees"]}}}}, "bees is under `street` too"),
        ({"domains": {"stret": None}}, "`domains.stret`"),
        ({"sources": {"cocco": None}}, "`sources.cocco`"),
        ({"exports": {"mine": {}}}, "`exports.mine`.*`path`"),
    ],
)
def test_a_mistake_is_named(layer, message):
    with pytest.raises(UserError, match=message):
        load_settings(layer)


def test_false_from_the_command_line_is_false():
    assert load_settings({"public": "false"}).public is False


def test_data_takes_the_place_of_the_public_sources(tmp_path):
    directories = [tmp_path / "a" / "my export", tmp_path / "b" / "my export"]
    for directory in directories:
        directory.mkdir(parents=True)
    (tmp_path / "c.yaml").write_text("\ufeffexports:\r\n  my_export: {license: MIT}\r\n")
    settings = load_export_settings(directories, tmp_path / "c.yaml")
    assert settings.source_names == list(settings.tasks) == ["my_export", "my_export_2"]
    assert [export.license for export in settings.exports.values()] == ["MIT", "unknown"]


def test_the_schema_for_editors_is_that_of_the_settings():
    schema = msgspec.json.schema(Settings)
    schema["$defs"]["Settings"].pop("required")  # A user's file overrides the defaults.
    assert json.loads((PIPELINE / "workflow" / "schemas" / "config.schema.json").read_text()) == schema


def test_names_and_ids_are_read_as_written(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "seed: 7\ntag: 1.10\nexclude: [0123456701234567, 1234567890123456]\nsources: {coco: null}\nexports:\n"
        "  2024: &a {path: ., complete: yes, fuzzy: [no, 010, null], descriptions: {on: lit}}\n"
        "  more: {<<: *a, complete: no}\n"
    )
    settings = load_settings(read_config(tmp_path / "c.yaml"))
    assert (settings.seed, settings.tag, settings.sources["coco"]) == (7, "1.10", None)
    assert settings.exclude == ["0123456701234567", "1234567890123456"]
    first, more = settings.exports["2024"], settings.exports["more"]
    assert (first.complete, more.complete) == (True, False)
    assert (more.fuzzy, more.descriptions) == (["no", "010", "null"], {"on": "lit"})


def test_a_second_list_does_not_silently_replace_the_first(tmp_path):
    (tmp_path / "c.yaml").write_text("exclude: [a]\nseed: 1\nexclude: [b]\n")
    with pytest.raises(UserError, match=r"c\.yaml, line 3: `exclude` is set twice"):
        read_config(tmp_path / "c.yaml")


def test_an_export_never_takes_the_licence_of_a_namesake(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    directories = [tmp_path / "b" / "train", tmp_path / "a" / "train"]
    for directory in directories:
        directory.mkdir(parents=True)
    (tmp_path / "c.yaml").write_text("exports: {train: {path: ~/a/train, license: MIT}}")
    exports = load_export_settings(directories, tmp_path / "c.yaml").exports.values()
    assert {export.path: export.license for export in exports} == {
        str(directories[0]): "unknown",
        str(directories[1]): "MIT",
    }


def test_settings_survive_their_way_to_the_workflow(tmp_path):
    (tmp_path / "c.yaml").write_text("sources: {harbours: {repo: a/b}}")
    settings = load_export_settings([tmp_path], tmp_path / "c.yaml")
    (tmp_path / "c.json").write_bytes(msgspec.json.encode(settings))
    assert load_settings(read_config(tmp_path / "c.json")) == settings


def test_a_mistyped_directory_to_extend_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    with pytest.raises(UserError, match="`extend`: results/datset does not exist"):
        load_settings({"extend": "results/datset"})


def test_a_hub_id_to_extend_is_kept_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_settings({"extend": "owner/bench"}).extend == "owner/bench"


def load_export_tasks(name, domains, only_exports=True):
    return load_settings(
        {"exports": {name: {"path": "."}}, "domains": domains}, only_exports=only_exports
    ).tasks[name]


@pytest.mark.parametrize("name", ["mine", "aerial"])
def test_an_export_has_the_object_tasks_by_default(name):
    assert load_export_tasks(name, {}) == ["classification", "detection", "segmentation"]


@pytest.mark.parametrize(("name", "only_exports"), [("mine", True), ("mine", False), ("aerial", True)])
def test_domains_sets_the_tasks_of_an_export(name, only_exports):
    assert load_export_tasks(name, {name: ["completeness"]}, only_exports) == ["completeness"]


def test_completeness_under_a_mistyped_export_name_is_refused():
    with pytest.raises(UserError, match=r"`domains\.mien`: no export has that name; there are mine"):
        load_export_tasks("mine", {"mien": ["completeness"]})
