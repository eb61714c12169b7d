import csv
from collections import Counter

import numpy as np
import pytest
import yaml
from support.browser import browser, open_page  # noqa: F401
from support.rows import ERROR_TYPES, make_rows, write_dataset

from visverify.audit import reader
from visverify.audit.image_writer import ImageWriter
from visverify.audit.items import parse_item
from visverify.audit.report import write_report
from visverify.audit.report.charts import build_histograms, build_matrices
from visverify.audit.runner import audit_dataset
from visverify.dataset.read import open_dataset
from visverify.manifest import Count

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)

MARKUP = '=1+1</script><img src=x onerror="window.injected=1"> & "猫"\t#{{x}}'
EARLIER_EXCLUSIONS = ["ffff000000000000", "0000000000001e10"]  # unsorted, and one is a number to YAML
SHORT_COUNT = Count("detection", "street", "test", "mask_shifted", 3, 0, MARKUP)
DEFAULT_SIZES = {"test_per_cell": 300, "dev_per_cell": 30}


def build_report(directory, rows, extra_counts=(), warnings=(), **manifest_fields):
    """Return the path of the page."""
    counts = open_dataset(write_dataset(directory / "dataset", rows)).manifest.counts
    write_dataset(directory / "dataset", rows, counts=[*counts, *extra_counts], **manifest_fields)
    dataset = open_dataset(directory / "dataset")
    audit, items = audit_dataset(dataset, 1, ImageWriter(directory / "report/pictures"))
    write_report(dataset.manifest, audit, items, warnings, directory / "report")
    return directory / "report/index.html"


@pytest.fixture(scope="module")
def rows():
    rows = make_rows(pairs=18)
    for row in rows:
        if row["task"] == "detection" and row["is_correct"]:
            row |= dict.fromkeys(["proposed_class", "gt_class", "class_description", "attribution"], MARKUP)
    return rows


@pytest.fixture(scope="module")
def page_path(tmp_path_factory, rows):
    config = {"exclude": EARLIER_EXCLUSIONS}
    return build_report(tmp_path_factory.mktemp("build"), rows, [SHORT_COUNT], [MARKUP], config=config)


@pytest.fixture
def page(open_page, page_path):  # noqa: F811
    return open_page(page_path)


@pytest.fixture
def open_report(open_page, tmp_path):  # noqa: F811
    return lambda rows, **manifest_fields: open_page(build_report(tmp_path, rows, **manifest_fields))


def get_shown_ids(page):
    page.wait_for_selector("#items .item")
    return page.eval_on_selector_all("#items .item", "items => items.map(item => item.dataset.id)")


def read_counts(page_path):
    return list(
        csv.DictReader(page_path.with_name("counts.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    )


def test_counts_tsv_has_the_count_of_every_error_type(page_path, rows):
    counts, columns = read_counts(page_path)[:-1], ("task", "domain", "split", "error_type")
    assert list(counts[0]) == [*columns, "planned", "built", "reason"]
    assert {tuple(map(count.get, columns)): int(count["built"]) for count in counts} == Counter(
        tuple(map(row.get, columns)) for row in rows
    )


def test_counts_tsv_has_no_formula(page_path):
    assert read_counts(page_path)[-1]["reason"] == "'" + MARKUP.replace("\t", " ")


def test_a_rebuild_keeps_exactly_the_current_images(tmp_path):
    image_directory = build_report(tmp_path, make_rows(pairs=2)).with_name("pictures")
    for path in image_directory.iterdir():
        path.write_bytes(b"truncated")
    rows = make_rows(pairs=1)
    rows[0]["image"] = rows[1]["image"]
    build_report(tmp_path, rows)
    expected = {row["image"]["bytes"] for row in rows}
    assert sorted(path.read_bytes() for path in image_directory.iterdir()) == sorted(expected)


def test_a_histogram_has_ten_bins_in_its_band_and_counts_outliers():
    row = next(row for row in make_rows(pairs=12) if row["error_type"] == "box_off")
    items = [parse_item(row | {"iou_with_gt": iou}) for iou in (0.5, 0.524, 0.525, 0.749, 0.75)]
    (histogram,) = build_histograms(items, ERROR_TYPES)
    assert np.allclose(
        histogram.bins, [(0.5, 0.025, 2), (0.525, 0.025, 1), (0.725, 0.025, 1), (0.75, 0.025, 1)]
    )
    assert histogram.out_of_band_count == 1


def test_a_default_size_build_shows_the_published_counts_of_its_domains(open_report):
    page = open_report(make_rows(pairs=2, tasks=["classification"]), config=DEFAULT_SIZES)
    expect(page.locator(".matrix tr:last-child .published")).to_have_text(["(330)", "(330)", "(660)"])


@pytest.mark.parametrize("fields", [{}, {"config": DEFAULT_SIZES, "exports": ["coco"]}])
def test_other_builds_show_no_published_counts(tmp_path, fields):
    manifest = open_dataset(write_dataset(tmp_path, make_rows(pairs=2), **fields)).manifest
    assert not any(matrix.published_counts for matrix in build_matrices(manifest).values())


def test_a_clean_build_opens_with_three_positive_verdicts(open_report):
    expect(open_report(make_rows(pairs=40, tasks=["detection"])).locator(".verdict.good h3")).to_have_text(
        [
            "Every cell is full.",
            "No answer could be guessed without the image, except where that is by design.",
            "This may be published, with each row's attribution.",
        ]
    )


def test_a_short_cell_is_named_with_its_reason(page):
    verdict = page.locator("#cells-verdict")
    expect(verdict).to_contain_text("Not every cell is full: 3 of the 111 planned items are missing.")
    expect(verdict).to_contain_text("street detection, test has 12 of 15: =1+1")


def test_a_leak_is_named_with_its_feature(page):
    expect(page.locator("#probe-verdict.bad")).to_contain_text(
        "detection as a whole: AUC 1.00. Strongest feature: class"
    )


def test_a_broken_rule_forbids_publishing(open_report):
    page = open_report(make_rows(pairs=2)[1:])
    expect(page.locator("#publication-verdict.bad h3")).to_contain_text("it breaks a rule (balance)")
    expect(page.locator("#rules div.bad")).to_contain_text("incorrect items")


@pytest.mark.parametrize(
    ("license", "allowed_licenses", "verdict", "condition"),
    [
        ("unknown", [], "may not be published", "Unknown licence"),
        ("Proprietary", [], "may not be published", "Restricted licence"),
        ("Proprietary", ["Proprietary"], "may be published, on conditions", "Allowed by the owner"),
        ("CC-BY-SA-2.0", [], "may be published, on conditions", "Share-alike"),
    ],
)
def test_a_licence_is_stated_with_its_condition_and_leads_to_its_items(
    open_report, license, allowed_licenses, verdict, condition
):
    rows = make_rows(pairs=1)
    rows[0]["license"] = license
    page = open_report(rows, exports=["coco"], config={"allowed_licenses": allowed_licenses})
    expect(page.locator("#publication-verdict h3")).to_contain_text(verdict)
    expect(page.locator("#publication-verdict li")).to_contain_text(condition)
    page.click(f"#publication-verdict a:text('{license} (1)')")
    expect(page.locator("#items .item")).to_have_count(1)
    assert get_shown_ids(page) == [rows[0]["id"]]


def test_every_count_leads_to_as_many_items(open_report):
    page = open_report(make_rows(pairs=4), extra_counts=[SHORT_COUNT])
    links = page.locator(".matrix a, #sources td a, a.share:visible").all()[::3]
    for link in links:
        count = (link.get_attribute("title") or link.text_content()).split()[0]
        link.dispatch_event("click")
        expect(page.locator("#items .item")).to_have_count(int(count))
    assert len(links) > 15


def test_searching_for_an_error_type_finds_its_items_and_those_tagged_with_it(page, rows):
    expected = [row["id"] for row in rows if "box_off" in (row["error_type"], *row["tags"])]
    page.fill("[name=text]", "box_off")
    expect(page.locator("#items .item")).to_have_count(len(expected))
    assert get_shown_ids(page) == sorted(expected)


def test_user_text_stays_text(page):
    page.click("#classes .share.raised >> nth=0")
    expect(page.locator("#items figcaption b").first).to_have_text(MARKUP)
    page.click("#items .panels >> nth=0")
    for selector in ("#viewer dd", "#notes li", ".reasons td:last-child", ".share span"):
        assert page.text_content(f"{selector} >> nth=0") == MARKUP
    assert page.evaluate("[window.injected, document.images.length]") == [None, 0]


def test_the_exclude_list_has_the_earlier_exclusions_and_then_the_marks(open_page, page_path):  # noqa: F811
    page = open_page(page_path, permissions=["clipboard-read", "clipboard-write"])
    ids = get_shown_ids(page)
    for index in (5, 1, 3, 1):
        page.click(f"#items [data-mark] >> nth={index}")
    page.reload()
    expect(page.locator("#marked-count")).to_have_text("2 marked")
    page.click("#copy")
    expect(page.locator("#copied")).to_have_text("Copied.")
    copied = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))
    assert copied == {"exclude": [*EARLIER_EXCLUSIONS, ids[5], ids[3]]}


def test_a_large_train_split_is_counted_in_full_and_shown_as_a_sample(open_report, monkeypatch, tmp_path):
    monkeypatch.setattr(reader, "TRAIN_SAMPLE_SIZE", 6)
    rows = [row | {"split": "train"} for row in make_rows(pairs=5)]
    page = open_report(rows, config={"train_items_per_photo": 20})
    expect(page.locator("#publication-verdict")).to_contain_text("CC-BY-2.0 (30)")
    expect(page.locator("#review")).to_contain_text("24 items are not")
    assert len(get_shown_ids(page)) == len(list(tmp_path.glob("report/pictures/*"))) == 6
