import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco
from support import upstream
from support.upstream import MASKS, SOURCES, load_all_sources, make_jpeg, make_settings

from visverify.exceptions import UserError
from visverify.records import Annotation, Dropped, FetchedImages, Index, Photo
from visverify.sources.fetch import fetch_images
from visverify.sources.index import index_source


def index_and_fetch(settings, source):
    return fetch_images(settings, source, index_source(settings, source))


def get_coco_image_path(mirror, id):
    return mirror / f"images.cocodataset.org/val2017/{id:012}.jpg"


def test_scenes_keep_the_samples_order_and_each_gets_its_own_image(settings):
    sample_index = index_source(settings, "plantdoc")
    sample_index.photos = [sample_index.photos[n] for n in (3, 0, 2)]
    annotated_images = fetch_images(settings, "plantdoc", sample_index).annotated_images
    assert [(s.id, Path(s.image_file.path).read_bytes()) for s in annotated_images] == [
        ("train/2", make_jpeg(52)),
        ("test/0", make_jpeg(55, orientation=6)),
        ("train/1", make_jpeg(51)),
    ]
    assert all(Path(s.image_file.path).parent == Path(settings.cache, "photos") for s in annotated_images)
    assert {(s.image_file.size, s.image_file.orientation) for s in annotated_images} == {((80, 60), 1)}
    assert fetch_images(settings, "plantdoc", Index([], [])) == FetchedImages([], Dropped())


@pytest.mark.parametrize(("source", "object_index"), [("isic", 0), ("open_images", 2)])
def test_deferred_masks_are_attached_to_their_objects(settings, source, object_index):
    scene_object = index_and_fetch(settings, source).annotated_images[0].objects[object_index]
    expected = np.zeros((60, 80), np.uint8)
    expected[5:35, 10:50] = 1
    assert scene_object.box == (10, 5, 40, 30)
    assert np.array_equal(coco.decode({"size": [60, 80], "counts": scene_object.mask.counts}), expected)


def test_an_unusable_mask_is_dropped_and_its_box_is_kept(mirror, settings):
    for members, reason in (
        ({"car.png": b"not an image"}, "is missing or cannot be decoded"),
        ({}, "is missing or cannot be decoded"),
        ({"car.png": make_jpeg(0, (60, 80))}, "has another shape than its photo"),
    ):
        upstream.put_zip(mirror / MASKS, members)
        result = index_and_fetch(settings, "open_images")
        assert [scene_object.mask for scene_object in result.annotated_images[0].objects] == [None] * 3
        assert result.dropped.objects == {f"mask {reason}; box kept": 1}
    (mirror / MASKS).unlink()
    with pytest.raises(UserError, match=r"validation-masks-0.zip: no such file"):
        index_and_fetch(settings, "open_images")


def test_an_undecodable_image_is_counted(mirror, settings):
    get_coco_image_path(mirror, 9).write_bytes(make_jpeg(9)[:1500])
    result = index_and_fetch(settings, "coco")
    assert len(result.annotated_images) == 14
    assert list(result.dropped.photos.values()) == [1]
    assert index_and_fetch(settings, "coco") == result


def test_too_many_unusable_images_stop_the_build_until_they_are_repaired(mirror, settings):
    get_coco_image_path(mirror, 9).write_bytes(make_jpeg(9)[:1500])
    get_coco_image_path(mirror, 10).unlink()
    with pytest.raises(
        UserError, match=r"`coco`: 2 of 15 requested images .*000000000010.jpg: file is missing"
    ):
        index_and_fetch(settings, "coco")
    for id in (9, 10):
        get_coco_image_path(mirror, id).write_bytes(make_jpeg(id))
    assert len(index_and_fetch(settings, "coco").annotated_images) == 15


def test_an_export_is_read_in_place_and_has_no_failure_limit(tmp_path):
    upstream.put_file(path := tmp_path / "own" / "a%20b #1?.jpg", make_jpeg(1))
    settings = make_settings(None, tmp_path, exports={"own": {"path": str(path.parent)}})
    labels = [Annotation("0", "cat", (1, 1, 9, 9))]
    photos = [
        Photo("own", p.name, str(p), "unknown", "own", labels) for p in (path, path.with_name("gone.jpg"))
    ]
    result = fetch_images(settings, "own", Index(photos, []))
    assert [annotated_image.image_file.path for annotated_image in result.annotated_images] == [str(path)]
    assert result.dropped.photos == {"file is missing": 1}


def test_a_changed_mirror_file_invalidates_the_cache(mirror, tmp_path, settings):
    before = load_all_sources(settings)
    other = shutil.copytree(mirror, tmp_path / "other")
    for root in (other, mirror):
        path, stat = get_coco_image_path(root, 4), get_coco_image_path(root, 4).stat()
        same_size = make_jpeg(4).replace(
            b"JFIF\0\1\1", b"JFIF\0\1\2"
        )  # Other bytes, of the same size and date.
        path.write_bytes(same_size)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        upstream.put_shard(
            root, "plantdoc", "test-00000-of-00001", [upstream.make_plantdoc_row(0, make_jpeg(56))]
        )
        upstream.put_zip(root / MASKS, {})
        warm = load_all_sources(make_settings(root, tmp_path))
        assert warm == load_all_sources(make_settings(root, tmp_path / f"cold {root.name}"))
        assert {name for name in SOURCES if warm[name] != before[name]} == {
            "coco",
            "lvis",
            "open_images",
            "plantdoc",
        }


def test_the_cache_repairs_a_damaged_image_file(mirror, settings):
    large = make_jpeg(1, (400, 200))
    upstream.put_shard(mirror, "plantdoc", "test-00000-of-00001", [upstream.make_plantdoc_row(0, large)])
    image_file = index_and_fetch(settings, "plantdoc").annotated_images[0].image_file
    for damage in (Path.unlink, lambda path: path.write_bytes(b"")):
        damage(Path(image_file.path))
        assert (
            Path(index_and_fetch(settings, "plantdoc").annotated_images[0].image_file.path).read_bytes()
            == large
        )


def test_the_cache_depends_on_max_side(mirror, tmp_path, settings):
    row = upstream.make_plantdoc_row(0, make_jpeg(1, (400, 200)))
    upstream.put_shard(mirror, "plantdoc", "test-00000-of-00001", [row])
    index_and_fetch(settings, "plantdoc")
    assert index_and_fetch(make_settings(mirror, tmp_path, max_side=200), "plantdoc").annotated_images[
        0
    ].image_file.size == (
        200,
        100,
    )


def test_a_shard_that_changed_after_indexing_is_refused(mirror, settings):
    sample_index = index_source(settings, "plantdoc")
    rows = [upstream.make_plantdoc_row(n, make_jpeg(50 + n)) for n in (2, 1, 0)]
    upstream.put_shard(mirror, "plantdoc", "train-00000-of-00001", rows)
    with pytest.raises(UserError, match=r"train-00000-of-00001.parquet: it has changed since it was indexed"):
        fetch_images(settings, "plantdoc", sample_index)
