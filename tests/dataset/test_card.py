import csv
import os
import subprocess
import sys
from collections import Counter

import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt
from support.published import extract_quick_start, make_manifest, write_dataset

from visverify.dataset.card import render_documents
from visverify.errors import load_error_specs
from visverify.manifest import Count, ErrorSpec, Parent, RaisedCap, Shard
from visverify.records import Provenance
from visverify.tasks import OBJECT_TASKS, TASKS

SHARDS = {"detection/test-00000-of-00001.parquet": Shard("detection", "test", 4, "aa")}
LICENSE_COUNTS = {"coco": {"CC-BY-2.0": 4}}


def render_file(name, license_counts=LICENSE_COUNTS, **fields):
    return render_documents(make_manifest(**{"shards": SHARDS} | fields), license_counts)[name]


def render_card(license_counts=LICENSE_COUNTS, **fields):
    return render_file("README.md", license_counts, **fields)


def parse_markdown(card):
    return MarkdownIt().enable(["table", "strikethrough"]).parse(DatasetCard(card).text)


def parse_table(card, heading):
    """Return the rows of the first table under `heading`, each by column name."""
    tokens = parse_markdown(card)
    rows = []
    for token in tokens[[token.content for token in tokens].index(heading) :]:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            rows[-1].append("".join(child.content for child in token.children))
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def test_quick_start_runs_and_a_rebuild_is_not_served_from_the_cache(tmp_path):
    script = """
from pathlib import Path
from support.published import LAYOUT, extract_quick_start, write_dataset
for seed in (0, 1):
    rows = write_dataset(Path.cwd(), LAYOUT | {("detection", "train"): 1}, seed=seed)
    exec(extract_quick_start(Path("README.md").read_text()))
    for split in ("test", "dev", "train"):
        ids = [row["id"] for row in rows if (row["task"], row["split"]) == ("detection", split)]
        assert list(load_dataset(DATASET, "detection", split=split)["id"]) == ids != []
"""
    (tmp_path / "dataset").mkdir()
    env = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path / "dataset",
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "(8, 8) bus" in result.stdout


def test_quick_start_names_an_existing_task(tmp_path):
    write_dataset(tmp_path, {("classification", "test"): 1})
    assert '"classification", split="test"' in extract_quick_start((tmp_path / "README.md").read_text())


def test_empty_splits_and_tasks_are_omitted():
    empty_shards = {
        "detection/dev-00000-of-00001.parquet": Shard("detection", "dev", 0, "bb"),
        "segmentation/test-00000-of-00001.parquet": Shard("segmentation", "test", 0, "cc"),
    }
    (config,) = DatasetCard(render_card(shards=SHARDS | empty_shards)).data.configs
    assert config["config_name"] == "detection"
    assert config["data_files"] == [{"split": "test", "path": list(SHARDS)}]


def test_metadata_uses_the_hubs_license_ids():
    license_counts = {
        "coco": {"CC-BY-2.0": 1, "CC-BY-SA-2.0": 1, "Apache-2.0 AND MIT": 1},
        "mine": {"ask: me": 1, "unknown": 1},
    }
    expected = ["apache-2.0", "cc-by-2.0", "mit", "other", "unknown"]
    assert DatasetCard(render_card(license_counts)).data.license == expected


@pytest.mark.parametrize("name", ["README.md", "LICENSE"])
@pytest.mark.parametrize(
    ("license", "expected"),
    [
        ("CC-BY-SA-2.0", "Share-alike."),
        ("CC-BY-SA-2.0", "https://creativecommons.org/licenses/by-sa/2.0/"),
        ("Attribution-ShareAlike License", "Share-alike."),
        ("CDLA-Permissive-1.0 AND PMC Open Access terms", "PMC Open Access terms."),
        ("CDLA-Permissive-1.0 AND PMC Open Access terms", "https://cdla.dev/permissive-1-0/"),
        ("Apache-2.0 AND MIT AND CC-BY-4.0", "https://creativecommons.org/licenses/by/4.0/"),
        ("Unknown", "Unknown licence."),
        ("Proprietary", "Restricted licence."),
    ],
)
def test_terms_and_urls_appear_only_where_they_apply(name, license, expected):
    assert expected in render_file(name, {"coco": {license: 4}})
    assert expected not in render_file(name)


@pytest.mark.parametrize("name", ["README.md", "LICENSE"])
@pytest.mark.parametrize("expected", ["The Consortium", "cows", "created by Ann"])
def test_sources_and_subsets_are_credited(name, expected):
    sources = {"coco": Provenance("The Consortium", subset_credits={"cows": "created by Ann"})}
    assert expected in render_file(name, sources=sources)


def test_counts_and_shortfall_are_shown():
    counts = [Count("detection", "street", "test", name, 3, 2, "no photos") for name in ("none", "box_off")]
    card = render_card(counts=counts)
    assert parse_table(card, "Counts") == [{"Domain": "street", "detection (test)": "4"}]
    assert "6 items were planned" in card
    assert "| box_off | a moved box | 0.5 to 0.75 | medium | 2 |" in card


def test_error_type_table_sums_the_splits():
    counts = [
        Count("detection", "street", "test", "none", 3, 3),
        Count("detection", "street", "dev", "none", 1, 1),
        Count("detection", "aerial", "test", "box_off", 2, 2),
    ]
    assert parse_table(render_card(counts=counts), "Detection: items by domain and error type") == [
        {"Domain": "aerial", "none": "0", "box_off": "2", "Total": "2"},
        {"Domain": "street", "none": "4", "box_off": "0", "Total": "4"},
        {"Domain": "Total", "none": "4", "box_off": "2", "Total": "6"},
    ]


def test_error_type_tables_reproduce_the_original_cards_counts(sample):
    with (sample / "card_counts.csv").open() as file:
        expected = Counter({tuple(row[:3]): int(row[3]) for row in list(csv.reader(file))[1:]})
    card = render_card(
        counts=[Count(task, domain, "test", name, n, n) for (task, domain, name), n in expected.items()],
        shards={f"{task}/test.parquet": Shard(task, "test", 1, "aa") for task in TASKS},
        error_types=load_error_specs(),
    )
    listed_counts = Counter(
        {
            (task, row["Domain"], name): int(row[name])
            for task in OBJECT_TASKS
            for row in parse_table(card, f"{task.capitalize()}: items by domain and error type")[:-1]
            for name in row.keys() - {"Domain", "Total"}
        }
    )
    assert listed_counts == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"parent": Parent("ann/bench@v1", "0123abcd")}, "ann/bench@v1 (shard digest `0123abcd`)"),
        (
            {"shards": {"detection/train.parquet": Shard("detection", "train", 4, "a")}},
            "Fine-tune on `train`",
        ),
        (
            {
                "config": {"error_mix": {"box_off": {"weight": 3}}},
                "error_types": {"box_off": ErrorSpec(["detection"], "easy", "geometry", "moved", weight=3)},
            },
            "multiplies default shares by: box_off 3.",
        ),
        (
            {"raised_caps": [RaisedCap("medical", "lesion", 60, 0.33, 60, "the only class with masks")]},
            "| medical | lesion | 60 | 33% | the only class with masks |",
        ),
        ({"exports": ["coco"]}, "Agreement was not measured"),
    ],
)
def test_build_options_are_described_only_where_they_apply(fields, expected):
    assert expected in render_card(**fields)
    assert expected not in render_card()


def test_documents_do_not_depend_on_input_order():
    shards = SHARDS | {"classification/test-00000-of-00001.parquet": Shard("classification", "test", 4, "bb")}
    forward = render_documents(
        make_manifest(shards=shards), {"a": {"MIT": 1, "CC0-1.0": 1}, "coco": {"MIT": 6}}
    )
    shards = dict(reversed(shards.items()))
    backward = render_documents(
        make_manifest(shards=shards), {"coco": {"MIT": 6}, "a": {"CC0-1.0": 1, "MIT": 1}}
    )
    assert backward == forward


@pytest.mark.parametrize(
    "text",
    [
        "<b>x</b> &amp;",
        "a | b",
        "[x](y) ![x](y)",
        "*a* _b_ ~~c~~ `d` \\",
        "# a\n\n---\nb",
        "{{ 7 }} 猫",
        "1. a",
        "- a",
    ],
)
def test_user_text_is_not_interpreted_as_markdown(text):
    card = render_card(
        {"mine": {text: 4}},
        sources={"mine": Provenance(text, subset_credits={"subset": text})},
        notes=[text],
        raised_caps=[RaisedCap("street", text, 2, 0.5, 2, text)],
    )
    inline_tokens = [token for token in parse_markdown(card) if token.children]
    plain_texts = [token.children[-1].content for token in inline_tokens if token.children[-1].type == "text"]
    # The credit, subset credit, note, class, cause, licence and the licence's condition.
    assert sum(" ".join(text.split()) in plain_text for plain_text in plain_texts) == 7
