import hashlib
import json
import os
import re
import subprocess
import sys
import zipfile

import msgspec
import pyarrow.parquet as pq
import pytest
from support import upstream
from support.upstream import BOX, BOXES, COCO_MEMBER, COCO_ZIP, CREDITS, SOURCES, make_settings

from visverify.config_loader import load_settings, read_config
from visverify.exceptions import UserError
from visverify.licenses import is_open_license
from visverify.records import Deferred, Polygons, Rle
from visverify.sources.index import GENERATED, index_source


def map_photos_by_id(indexed):
    return {photo.id: photo for photo in indexed.photos}


def test_every_source_gives_licensed_credited_photos_of_declared_classes(settings):
    for source in SOURCES:
        indexed = index_source(settings, source)
        declared = {(entry.subset, entry.label) for entry in indexed.classes}
        assert indexed.photos
        assert indexed.provenance.credit
        assert indexed.provenance.sha256
        assert settings.mirror not in repr(indexed)
        for photo in indexed.photos:
            assert is_open_license(photo.license)
            assert photo.attribution
            assert {(photo.subset, annotation.label) for annotation in photo.annotations} <= declared


def test_coco_keeps_only_permitted_licences_and_counts_the_rest(settings):
    indexed = index_source(settings, "coco")
    assert {int(p.id): p.license for p in indexed.photos if int(p.id) <= 8} == {
        4: "CC-BY-2.0",
        5: "CC-BY-SA-2.0",
        7: "No known copyright restrictions",
        8: "United States Government Work",
    }
    assert indexed.dropped.photos == {"licence forbids commercial use or changes": 4, "no labels": 1}
    assert "https://www.flickr.com/photo.gne?id=70004," in map_photos_by_id(indexed)["4"].attribution


def test_coco_crowds_are_ignored_and_a_bad_polygon_leaves_its_box(settings):
    indexed = index_source(settings, "coco")
    person, crowd = map_photos_by_id(indexed)["4"].annotations
    assert (type(person.mask), person.unfit, person.complete) == (Polygons, "", True)
    assert (crowd.id, crowd.label, type(crowd.mask), crowd.unfit) == (
        "900100005001",
        "traffic light",
        Rle,
        "crowd",
    )
    invalid_annotation = map_photos_by_id(indexed)["5"].annotations[1]
    assert (invalid_annotation.box, invalid_annotation.mask) == (tuple(BOX), None)
    assert indexed.dropped.objects == {"polygon of under three points; box kept": 1}


def test_lvis_follows_the_url_and_is_exhaustive_only_where_its_lists_say(settings):
    indexed = index_source(settings, "lvis")
    photos = map_photos_by_id(indexed)
    assert photos["30"].url == "http://images.cocodataset.org/train2017/000000000030.jpg"
    assert {id: [a.complete for a in p.annotations] for id, p in photos.items()} == {
        "4": [None],
        "30": [True, False],
    }
    assert (
        photos["4"].origin
        == map_photos_by_id(index_source(settings, "coco"))["4"].origin
        != photos["30"].origin
    )
    bow = indexed.classes[2]
    assert (bow.label, bow.description, bow.synonyms) == (
        "bow_(weapon)",
        "thing 3",
        ["bow_(weapon)", "other"],
    )


def test_open_images_credits_each_photo(settings):
    first = map_photos_by_id(index_source(settings, "open_images"))["0001e5"]
    assert first.attribution == '"A car" by Zoë, "Z", https://flickr.example/1, Open Images 0001e5'


def test_open_images_boxes_are_normalised(settings):
    first, _ = index_source(settings, "open_images").photos
    assert first.normalised
    assert first.annotations[1].box == pytest.approx((0.7, 0.5, 0.2, 0.5))


def test_open_images_matches_a_mask_to_the_box_of_its_class(settings):
    first, _ = index_source(settings, "open_images").photos
    assert [isinstance(a.mask, Deferred) for a in first.annotations] == [False, False, True]


def test_open_images_flags_become_ignore_reasons(settings):
    indexed = index_source(settings, "open_images")
    assert [a.unfit for p in indexed.photos for a in p.annotations] == [
        "",
        "",
        "",
        "group",
        "depiction",
        "inside view",
    ]


def test_open_images_is_never_exhaustive(settings):
    photos = index_source(settings, "open_images").photos
    assert {annotation.complete for photo in photos for annotation in photo.annotations} == {False}


def test_open_images_counts_what_it_drops(settings):
    indexed = index_source(settings, "open_images")
    assert indexed.dropped.photos == {"not upright": 1, "not listed as CC BY 2.0": 2}
    assert indexed.dropped.objects == {"mask matches no box": 1}


def test_open_images_classes_have_parents_and_parts(settings):
    indexed = index_source(settings, "open_images")
    assert {c.label: (c.parents, c.parts) for c in indexed.classes if c.parents or c.parts} == {
        "Car": (["Toy", "Vehicle"], ["Wheel"])
    }


def test_plantdoc_ids_carry_their_split_and_sizes_are_ignored(settings):
    photos = index_source(settings, "plantdoc").photos
    assert [(p.id, p.row_group, p.row) for p in photos] == [
        ("test/0", 0, 0),
        ("train/0", 0, 0),
        ("train/1", 0, 1),
        ("train/2", 1, 0),
    ]
    assert not any(p.width or p.upright or p.annotations[0].complete for p in photos)


@pytest.mark.parametrize(
    ("source", "labels"), [("doclaynet", ["Caption", "Title"]), ("publaynet", ["text", "figure"])]
)
def test_documents_count_classes_from_one_and_group_their_pages(settings, source, labels):
    first, second, third = index_source(settings, source).photos
    assert [annotation.label for annotation in first.annotations] == labels
    assert first.group == second.group != third.group


def test_rf100_vl_reads_the_named_subsets_with_their_own_classes(settings):
    indexed = index_source(settings, "rf100_vl")
    assert {(p.subset, p.annotations[0].label) for p in indexed.photos} == {
        ("rf100_vl/-planes", "plane"),
        ("rf100_vl/train", "wagon"),
    }
    assert len(map_photos_by_id(indexed)) == 6
    assert indexed.dropped.photos == {"no labels": 3}
    assert [c.label for c in indexed.classes] == ["jet", "plane", "wagon"]
    assert len({p.origin for p in indexed.photos}) == len({(p.subset, p.origin) for p in indexed.photos}) == 2


def test_a_repeated_id_gives_one_photo(mirror, settings):
    upstream.put_shard(mirror, "plantdoc", "test-00001-of-00002", [upstream.make_plantdoc_row(0, b"")])
    indexed = index_source(settings, "plantdoc")
    assert len(indexed.photos) == 4
    assert indexed.dropped.photos == {"id is repeated": 1}


def test_a_synthetic_mirror_credits_no_real_source(mirror, settings):
    (mirror / "SYNTHETIC").touch()
    for source in SOURCES:
        indexed = index_source(settings, source)
        assert not indexed.provenance.subset_credits
        assert {indexed.provenance.credit, *(p.attribution for p in indexed.photos)} == {GENERATED}


def test_checksums_are_recorded_and_can_be_pinned(mirror, tmp_path, settings):
    expected = hashlib.sha256(zipfile.ZipFile(mirror / COCO_ZIP).read(COCO_MEMBER)).hexdigest()
    assert index_source(settings, "coco").provenance.sha256 == {"annotations": expected}
    for source in SOURCES:
        recorded = index_source(settings, source).provenance.sha256
        pinned = make_settings(mirror, tmp_path, sources={source: {"sha256": recorded}})
        assert index_source(pinned, source).provenance.sha256 == recorded
        role = max(recorded)
        pinned.sources[source].sha256[role] = "0" * 64
        with pytest.raises(
            UserError, match=f"{mirror}/.*is {recorded[role]}, but `sources.{source}.sha256.{role}`"
        ):
            index_source(pinned, source)


@pytest.mark.parametrize(
    ("source", "config", "message"),
    [
        ("cocoa", {}, "`sources.cocoa`: no such source. Choose from coco, doclaynet"),
        ("coco", {"files": {"labels": "http://a/b"}}, "`sources.coco.files.labels`: no such file"),
        ("coco", {"files": {"annotations": "a.zip"}}, "a.zip: not an http or https URL"),
        ("coco", {"files": {"annotations": "http://a/../../b"}}, "leads out of the mirror"),
        ("coco", {"sha256": {"labels": "00"}}, "`sources.coco.sha256.labels`: no such file"),
        ("coco", {"revision": "main"}, "`sources.coco.revision`: only a Hub source"),
        ("coco", {"photos": None}, "`sources.coco.photos`: missing"),
        ("isic", {"repo": None}, "needs `repo` and `splits`"),
        ("isic", {"repo": "no/such"}, "no/such/resolve/main/data: no such directory"),
        ("isic", {"splits": ["val"]}, "no parquet file of the split `val`"),
        ("rf100_vl", {"subsets": {"street": ["trams"]}}, "has no labelled photos of trams"),
    ],
)
def test_an_invalid_config_is_named(mirror, tmp_path, source, config, message):
    with pytest.raises(UserError, match=re.escape(message)):
        index_source(make_settings(mirror, tmp_path, sources={source: config}), source)


@pytest.mark.parametrize(
    "corrupt", [lambda data: data[: len(data) // 2 + 3], lambda _: b"", lambda _: b"<html>\xff", None]
)
def test_each_corrupt_or_missing_annotation_file_is_named(mirror, settings, corrupt):
    paths = {mirror / COCO_ZIP: "coco", mirror / upstream.LVIS_ZIP: "lvis"}
    paths |= {
        p: "open_images" for p in (mirror / upstream.OPEN_IMAGES).rglob("*") if p.suffix in (".csv", ".json")
    }
    paths[upstream.get_repo_directory(mirror, "rf100_vl") / "dataset_metadata.json"] = "rf100_vl"
    if corrupt:
        paths |= {
            p: source
            for source in upstream.REPOS
            for p in upstream.get_repo_directory(mirror, source).glob("data/*")
        }
    for path, source in paths.items():
        original = path.read_bytes()
        path.write_bytes(corrupt(original)) if corrupt else path.unlink()
        with pytest.raises(UserError, match=re.escape(str(path))):
            index_source(settings, source)
        path.write_bytes(original)


def test_a_changed_schema_is_named(mirror, settings):
    labels = upstream.make_coco_labels()
    del labels["images"][3]["license"]
    upstream.put_zip(mirror / COCO_ZIP, {COCO_MEMBER: json.dumps(labels)})
    with pytest.raises(UserError, match=r"trainval2017.zip: .*`license` - at `\$.images\[3\]`"):
        index_source(settings, "coco")

    (mirror / BOXES).write_text((mirror / BOXES).read_text().replace("XMax", "Right"))
    with pytest.raises(UserError, match=r"bbox.csv: .*line 2: .*`XMax`"):
        index_source(settings, "open_images")

    (shard,) = upstream.get_repo_directory(mirror, "doclaynet").glob("data/*")
    table = pq.read_table(shard)
    pq.write_table(table.rename_columns({"bboxes": "boxes"}), shard)
    with pytest.raises(UserError, match=r"635b47e9.parquet: .*no column `bboxes`"):
        index_source(settings, "doclaynet")
    for ids, cause in (([0, 1], ">= 1"), ([1], "differ in length")):
        upstream.put_shard(mirror, "doclaynet", shard.stem, [table.to_pylist()[0] | {"category_id": ids}])
        with pytest.raises(UserError, match=f"635b47e9.parquet: .*{cause}"):
            index_source(settings, "doclaynet")


def test_csv_files_saved_on_windows_give_the_same_photos(mirror, settings):
    clean = index_source(settings, "open_images").photos
    for path in (mirror / BOXES, mirror / CREDITS):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n,,\r\n")
    assert index_source(settings, "open_images").photos == clean


def test_an_index_is_the_same_under_any_hash_seed(settings):
    code = (
        "import sys, msgspec; from visverify import config, hashing;"
        "from visverify.sources.index import index_source;"
        "s = msgspec.json.decode(sys.argv[1], type=config.Settings);"
        "indexes = [msgspec.msgpack.encode(index_source(s, name)) for name in s.source_names];"
        "print(hashing.compute_digest(indexes))"
    )
    command = [sys.executable, "-c", code, msgspec.json.encode(settings)]
    digests = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(digests) == 1


def test_the_sample_has_the_counts_that_its_notes_give(sample, tmp_path):
    config = read_config(sample / "sample.yaml") | {"mirror": str(sample / "mirror"), "cache": str(tmp_path)}
    counts = {}
    for source in SOURCES:
        photos = index_source(load_settings(config), source).photos
        counts[source] = len(photos), sum(len(photo.annotations) for photo in photos)
    assert counts.pop("rf100_vl")[0] == 456
    assert counts == {
        "coco": (223, 1721),
        "doclaynet": (62, 887),
        "isic": (92, 92),
        "lvis": (13, 146),
        "open_images": (196, 1152),
        "plantdoc": (130, 171),
        "publaynet": (20, 193),
    }
