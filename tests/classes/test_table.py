import re

import pytest

from visverify.classes import Classes
from visverify.classes.table import build_class_table
from visverify.classes.table_file import format_table_file
from visverify.config_loader import load_settings
from visverify.exceptions import UserError
from visverify.records import SourceClass

BEES = "rf100_vl/bees"


@pytest.fixture
def build_table(tmp_path):
    """Return a function that builds the table of `labels`, by default those of the export `mine`."""

    def build_from_labels(labels, table_text=None, subset="mine", **export):
        config = {"exports": {"mine": {"path": str(tmp_path), **export}}}
        if table_text is not None:
            path = tmp_path / "table.csv"
            path.write_bytes(table_text.encode() if isinstance(table_text, str) else table_text)
            config["classes"] = [str(path)]
        return build_class_table(load_settings(config), [SourceClass(subset, label) for label in labels])

    return build_from_labels


def test_public_class_with_no_row_is_not_kept(build_table):
    rows = build_table(["bees", "wasp"], subset=BEES).source_rows
    assert [(row.name, row.keep, row.reviewed) for row in rows] == [
        ("bee", True, True),
        ("wasp", False, False),
    ]


def test_public_classes_with_no_row_are_counted_and_named(build_table):
    (warning,) = build_table(["bees", "wasp", "ant"], subset=BEES).warnings
    assert re.match(r"rf100_vl/bees: no item uses 2 classes .*'ant', 'wasp'\. To add", warning)


def test_class_that_a_reviewed_row_leaves_out_gives_no_warning(build_table):
    assert build_table(["peix", "taca"], subset="rf100_vl/peixos-fish").warnings == []


def test_public_class_is_added_by_the_steps_in_its_warning(build_table):
    table_text = format_table_file(build_table(["wasp"], subset=BEES).source_rows)
    table = build_table(["wasp"], table_text.replace(b",no,,", b",yes,,").replace(b",no\r", b",yes\r"), BEES)
    assert [(row.keep, row.domain) for row in table.source_rows] == [(True, "agriculture")]
    assert table.warnings == []


def test_unreviewed_row_does_not_add_a_public_class(build_table):
    table = build_table(["wasp"], f"subset,label,name,keep,reviewed\n{BEES},wasp,wasp,yes,no", BEES)
    assert not table.source_rows[0].keep
    assert "'wasp'" in table.warnings[0]


def test_unreviewed_row_does_not_replace_a_built_in_row(build_table):
    table = build_table(["bees"], f"subset,label,name,keep,reviewed\n{BEES},bees,bees,yes,no", BEES)
    assert table.source_rows[0].name == "bee"
    assert "the built-in row was used in place of 1 row" in table.warnings[0]


def test_built_in_row_matches_another_spelling_of_its_label(build_table):
    (row,) = build_table(["DEAD_KNOT"], subset="rf100_vl/new-defects-in-wood").source_rows
    assert (row.label, row.name, row.keep) == ("DEAD_KNOT", "dead knot in wood", True)


def test_user_row_matches_another_spelling_of_its_label(build_table):
    table = build_table(["hex_nut "], "subset,label,name\nMine,Hex Nut,nut")
    assert [(row.label, row.name) for row in table.source_rows] == [("hex_nut ", "nut")]
    assert table.warnings == []


def test_export_needs_no_table(build_table):
    table = build_table(["Bolt"])
    assert [(row.name, row.keep, row.partial) for row in table.source_rows] == [("bolt", True, False)]
    assert table.warnings == []


def test_placeholder_labels_are_not_kept(build_table):
    rows = build_table(["0", "cls3", "class_12", "=1+1", "no", "猫"]).source_rows
    assert [row.name for row in rows if row.keep] == ["no", "猫"]


def test_build_stops_with_the_label_when_its_only_class_is_a_placeholder(build_table):
    with pytest.raises(UserError, match=r"mine: no item uses 1 class .*'object'"):
        build_table(["object"]).check_has_kept_class()


@pytest.mark.parametrize("label", ["object", "1,5", "-1"])
def test_placeholder_class_is_kept_with_the_table_in_its_warning(build_table, label):
    (warning,) = build_table([label, "bolt"]).warnings
    header, row = re.findall("`(.*?)`", warning)[:2]
    table = build_table([label, "bolt"], f"{header}\n{row.replace('YOUR NAME', 'tumor')}")
    assert [row.name for row in table.source_rows if row.keep] == ["tumor", "bolt"]
    assert table.warnings == []


def test_name_overlaps_one_that_contains_its_words(build_table):
    assert "rusty bolt" in Classes(build_table(["Bolts", "rusty bolt"]).rows).related("bolts")


def test_names_that_share_a_word_are_similar(build_table):
    classes = Classes(build_table(["rusty bolt", "rusty nut", "gasket"]).rows)
    assert classes.close("rusty nut") - classes.related("rusty nut") == {"rusty bolt"}


def test_export_settings_set_relations_and_descriptions(build_table):
    export = {"similar": [["Foo", "Bar"]], "overlapping": [["Foo", "Qux"]], "descriptions": {"Foo": "a foo"}}
    classes = Classes(build_table(["Foo", "Bar", "Qux"], **export).rows)
    assert classes.similar("foo") == {"bar"}
    assert classes.related("qux") == {"foo", "qux"}
    assert classes.get_description("mine", "foo") == "a foo"


def test_export_setting_for_an_unknown_label_is_an_error(build_table):
    with pytest.raises(UserError, match=r"exports\.mine\.fuzzy.*'Fo'; use one of 'Foo'"):
        build_table(["Foo"], fuzzy=["Fo"])


def test_written_table_reads_back_unchanged(build_table):
    labels = ["=cmd|x", "Café crème", "rusty bolt", "bolt "]
    table = build_table(labels)
    assert build_table(labels, format_table_file(table.source_rows)) == table


def test_written_table_escapes_formulas(build_table):
    assert b"'=cmd" in format_table_file(build_table(["=cmd|x"]).source_rows)


@pytest.mark.parametrize(
    ("table_text", "message"),
    [
        ("subset,label,name,keep\nmine,a,b,maybe", "line 2: `keep` must be yes or no"),
        ("subset,label,name,domain\nmine,a,b,moon", "unknown `domain` 'moon'"),
        ("subset,label,name,fuzy\nmine,a,b,yes", "unknown column `fuzy`; rename it to `fuzzy`"),
        ("subset,label,name,isa\nmine,a,b,c", "rename it to `is_a`"),
        ("subset,label,name,Overlap\nmine,a,b,c", "rename it to `overlaps`"),
        ("subset,label,name\nmine,a,b\nmine,a,c", "line 3: conflicts with an earlier row"),
        ("subset,label,name\nmine,a,", "line 2: `name` is empty"),
    ],
)
def test_invalid_table_is_named_with_the_cause(build_table, table_text, message):
    with pytest.raises(UserError, match=rf"table\.csv.*{message}"):
        build_table(["a"], table_text)


@pytest.mark.parametrize(
    ("table_text", "message"),
    [
        ("subset,label,name\nmine,a,b\nmine,z,y", "no class of this build matches 1 row: 'mine,z'"),
        ("subset,label,name,remarks\nmine,a,b,checked", "extra columns were not used: 'remarks'"),
        ("subset,label,name,reviewed,reviewer\nmine,a,b,yes,Kim", "extra columns were not used: 'reviewer'"),
        ("subset,label,name,domain\nmine,a,b,street", "the config overrides the `domain` of 1 row"),
        ("subset,label,name,overlaps\nmine,a,b,car|carr", "`overlaps` has unknown names: 'carr'"),
    ],
)
def test_cell_with_no_effect_is_reported_and_the_others_apply(build_table, table_text, message):
    table = build_table(["a"], table_text)
    (warning,) = table.warnings
    assert re.search(rf"table\.csv: {message}", warning)
    assert table.source_rows[0].name == "b"


def test_kept_class_with_no_domain_is_reported(build_table):
    (warning,) = build_table(["tug"], "subset,label,name\nharbours,tug,tugboat", "harbours").warnings
    assert "1 class with an empty `domain`: 'tug'" in warning


def test_table_changes_only_the_columns_that_it_has(build_table):
    (row,) = build_table(["car"], "subset,label,name\ncoco,car,motorcar", "coco").source_rows
    assert (row.name, row.domain) == ("motorcar", "street")


@pytest.mark.parametrize("name", ["car", "taxi", "vehicle"])
def test_renamed_class_keeps_the_relations_of_its_built_in_name(build_table, name):
    classes = Classes(build_table(["car"], "subset,label,name\ncoco,car,motorcar", "coco").rows)
    assert name in classes.related("motorcar")
    assert "motorcar" in classes.related(name)
