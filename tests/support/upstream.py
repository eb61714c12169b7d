"""A small mirror in the eight upstream formats, with their edge cases, written without the package's code."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from visverify.config_loader import load_settings
from visverify.sources.fetch import fetch_images
from visverify.sources.index import index_source

SIZE = (80, 60)
COCO_ZIP = "images.cocodataset.org/annotations/annotations_trainval2017.zip"
COCO_MEMBER = "annotations/instances_val2017.json"
LVIS_ZIP = "dl.fbaipublicfiles.com/LVIS/lvis_v1_val.json.zip"
OPEN_IMAGES = "storage.googleapis.com/openimages"
BOXES = f"{OPEN_IMAGES}/v5/validation-annotations-bbox.csv"
CREDITS = f"{OPEN_IMAGES}/2018_04/validation/validation-images-with-rotation.csv"
MASKS = f"{OPEN_IMAGES}/v5/validation-masks/validation-masks-0.zip"
REPOS = {
    "plantdoc": "agyaatcoder/PlantDoc",
    "isic": "MedOtter/ISIC2016",
    "doclaynet": "ds4sd/DocLayNet-v1.1",
    "publaynet": "creative-graphic-design/PubLayNet",
    "rf100_vl": "probicheaux/rf100-vl",
}
SOURCES = sorted(["coco", "lvis", "open_images", *REPOS])
BOX = [10.0, 5.0, 40.0, 30.0]
POLYGON = [[10, 5, 50, 5, 50, 35, 10, 35]]


def make_settings(mirror, directory, **overrides):
    subsets = {domain: [] for domain in load_settings().domains} | {"aerial": ["-planes", "train"]}
    base = {"results": str(directory / "results"), "cache": str(directory / "cache"), "connections": 4}
    return load_settings(
        base, {"mirror": mirror and str(mirror), "sources": {"rf100_vl": {"subsets": subsets}}}, overrides
    )


def load_all_sources(settings, sources=SOURCES):
    """Return each source's index and fetched images, with each image's bytes in place of its path."""
    results = {}
    for source in sources:
        indexed = index_source(settings, source)
        fetched = fetch_images(settings, source, indexed)
        for annotated_image in fetched.annotated_images:
            annotated_image.image_file.path = Path(annotated_image.image_file.path).read_bytes()
        results[source] = (indexed.photos, indexed.classes, indexed.provenance.sha256, fetched)
    return results


def make_jpeg(seed, size=SIZE, orientation=1):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(data := io.BytesIO(), "JPEG", exif=exif)
    return data.getvalue()


def encode_mask_png(scale=1):
    """`BOX`, filled."""
    bitmap = np.zeros((SIZE[1] * scale, SIZE[0] * scale), bool)
    bitmap[5 * scale : 35 * scale, 10 * scale : 50 * scale] = True
    Image.fromarray(bitmap).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def put_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def put_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def get_repo_directory(root, source):
    return root / "huggingface.co/datasets" / REPOS[source] / "resolve/main"


def put_shard(root, source, name, rows, group=2):
    path = get_repo_directory(root, source) / "data" / f"{name}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=group)
    return path


def make_image_cell(data):
    return {"bytes": data, "path": "../../a.jpg?w=300"}


def write_mirror(root):
    for write in (
        _write_coco,
        _write_lvis,
        _write_open_images,
        _write_plantdoc,
        _write_isic,
        _write_documents,
        _write_rf100_vl,
    ):
        write(root)
    return root


def make_flickr_image(id, license, directory="val2017", **overrides):
    url = f"http://images.cocodataset.org/{directory}/{id:012}.jpg"
    flickr = f"http://farm1.staticflickr.com/153/{70000 + id}_0a1b2c3d4e_z.jpg"
    return {
        "id": id,
        "width": 80,
        "height": 60,
        "license": license,
        "coco_url": url,
        "flickr_url": flickr,
    } | overrides


def make_instance(id, image, category=1, **overrides):
    return {
        "id": id,
        "image_id": image,
        "category_id": category,
        "bbox": BOX,
        "segmentation": POLYGON,
    } | overrides


def make_coco_labels():
    """Photo n has licence n up to 8, then licence 4. Photo 20 has no labels."""
    crowd = {"size": [60, 80], "counts": [600, 1200, 3000]}
    return {
        "images": [make_flickr_image(n, n if n <= 8 else 4) for n in range(1, 21)],
        "annotations": [
            make_instance(900100005001, 4, 90, iscrowd=1, segmentation=crowd),
            make_instance(100, 5, segmentation=[[1, 1, 5, 5]]),
            *(make_instance(n, n, iscrowd=0) for n in range(1, 20)),
        ],
        "categories": [{"id": 1, "name": "person"}, {"id": 90, "name": "traffic light"}],
    }


def _write_coco(root):
    unused = np.random.default_rng(0).bytes(500_000)
    put_zip(root / COCO_ZIP, {COCO_MEMBER: json.dumps(make_coco_labels()), "annotations/train.json": unused})
    for n in (4, 5, 7, 8, *range(9, 21)):
        put_file(root / f"images.cocodataset.org/val2017/{n:012}.jpg", make_jpeg(n))


def _write_lvis(root):
    def make_image(id, license, directory, absent, partial):
        return make_flickr_image(
            id, license, directory, neg_category_ids=absent, not_exhaustive_category_ids=partial
        )

    names = {1: "car_(automobile)", 2: "dining_table", 3: "bow_(weapon)"}
    labels = {
        "images": [
            make_image(4, 4, "val2017", [], []),
            make_image(30, 8, "train2017", [3], [2]),
            make_image(31, 6, "val2017", [], []),
        ],
        "annotations": [
            make_instance(1, 4),
            make_instance(2, 30),
            make_instance(3, 30, 2),
            make_instance(4, 31),
        ],
        "categories": [
            {"id": n, "name": name, "synonyms": [name, "other"], "def": f"thing {n}"}
            for n, name in names.items()
        ],
    }
    put_zip(root / LVIS_ZIP, {"lvis_v1_val.json": json.dumps(labels)})
    put_file(root / f"images.cocodataset.org/train2017/{30:012}.jpg", make_jpeg(30))


def _write_open_images(root):
    put_file(
        root / OPEN_IMAGES / "v5/class-descriptions-boxable.csv",
        "/m/v,Vehicle\n/m/t,Toy\n/m/c,Car\n/m/w,Wheel\n",
    )
    car = {"LabelName": "/m/c", "Part": [{"LabelName": "/m/w"}]}
    tops = [
        {"LabelName": "/m/v", "Subcategory": [car]},
        {"LabelName": "/m/t", "Subcategory": [{"LabelName": "/m/c"}]},
    ]
    put_file(
        root / OPEN_IMAGES / "2018_04/bbox_labels_600_hierarchy.json",
        json.dumps({"LabelName": "/m/root", "Subcategory": tops}),
    )
    by = "https://creativecommons.org/licenses/by/2.0/"
    put_file(
        root / CREDITS,
        "ImageID,Subset,OriginalLandingURL,License,Author,Title,Rotation\n"
        f'0001e5,validation,https://flickr.example/1,{by},"Zoë, ""Z""",A car,0.0\n'
        f"0002,validation,,{by},,,\n0003,validation,,{by},,,90.0\n"
        "0004,validation,,https://creativecommons.org/licenses/by-nc/2.0/,,,0.0\n",
    )
    corners = "0.125,0.625,0.08333333,0.58333333"
    put_file(
        root / BOXES,
        "ImageID,Source,LabelName,XMin,XMax,YMin,YMax,IsGroupOf,IsDepiction,IsInside\n"
        f"0001e5,x,/m/v,{corners},0,0,0\n0001e5,x,/m/c,0.7,0.9,0.5,1,-1,-1,-1\n0001e5,x,/m/c,{corners},0,0,0\n"
        + "".join(f"0002,x,/m/c,{corners},{flags}\n" for flags in ("1,0,0", "0,1,0", "0,0,1"))
        + "".join(f"{id},x,/m/c,{corners},0,0,0\n" for id in ("0003", "0004", "0005")),
    )
    put_file(
        root / OPEN_IMAGES / "v5/validation-annotations-object-segmentation.csv",
        "MaskPath,ImageID,LabelName,BoxXMin,BoxXMax,BoxYMin,BoxYMax\n"
        "car.png,0001e5,/m/c,0.125,0.625,0.083333,0.583333\nstray.png,0001e5,/m/c,0,0.1,0,0.1\n",
    )
    put_zip(
        root / MASKS, {"car.png": encode_mask_png(2), "stray.png": np.random.default_rng(0).bytes(300_000)}
    )
    for n, id in enumerate(("0001e5", "0002")):
        put_file(root / f"open-images-dataset.s3.amazonaws.com/validation/{id}.jpg", make_jpeg(40 + n))


def make_plantdoc_row(id, data):
    objects = {"bbox": [BOX], "category": ["Corn rust leaf"]}
    return {"image_id": id, "image": make_image_cell(data), "width": 7, "height": 7, "objects": objects}


def _write_plantdoc(root):
    put_shard(
        root, "plantdoc", "train-00000-of-00001", [make_plantdoc_row(n, make_jpeg(50 + n)) for n in range(3)]
    )
    put_shard(root, "plantdoc", "test-00000-of-00001", [make_plantdoc_row(0, make_jpeg(55, orientation=6))])


def _write_isic(root):
    for n, split in enumerate(("train", "test")):
        row = {
            "image_id": f"ISIC_{n:07}",
            "image": make_image_cell(make_jpeg(60 + n)),
            "mask": make_image_cell(encode_mask_png()),
        }
        put_shard(root, "isic", f"{split}-00000-of-00001", [row])


def _write_documents(root):
    pages = [
        {
            "image": make_image_cell(make_jpeg(70 + n)),
            "bboxes": [BOX, BOX],
            "category_id": [1, 11],
            "metadata": {
                "image_id": n,
                "coco_width": 80,
                "coco_height": 60,
                "original_filename": name,
                "page_no": n,
            },
        }
        for n, name in enumerate(("a.pdf", "a.pdf", "b.pdf"))
    ]
    put_shard(root, "doclaynet", "test-00000-of-00001-635b47e9", pages)
    regions = {"annotation_id": [7, 8], "category_id": [1, 5], "bbox": [BOX, BOX]}
    pages = [
        {
            "image_id": n,
            "file_name": name,
            "width": 80,
            "height": 60,
            "image": make_image_cell(make_jpeg(80 + n)),
            "annotations": regions,
        }
        for n, name in enumerate(("PMC1_00001.jpg", "PMC1_00002.jpg", "PMC2_00001.jpg"))
    ]
    put_shard(root, "publaynet", "validation-00000-of-00001", pages)


def _write_rf100_vl(root):
    names = {"7": ("-planes", ["plane", "jet"]), "3": ("train", ["wagon"]), "5": ("unwanted", ["thing"])}
    splits = ("train", "valid", "test")
    categories = {
        id: {split: {"categories": [{"id": n, "name": c} for n, c in enumerate(classes)]} for split in splits}
        for id, (_, classes) in names.items()
    }
    datasets = {id: {"name": name} for id, (name, _) in names.items()}
    put_file(
        get_repo_directory(root, "rf100_vl") / "dataset_metadata.json",
        json.dumps({"datasets": datasets, "categories": categories}),
    )
    for n, split in enumerate(splits):
        rows = [
            {
                "image_id": f"{id}_0",
                "image": make_image_cell(make_jpeg(100 + 10 * n + int(id))),
                "file_name": f"a_jpg.rf.{n:032x}.jpg",
                "width": 80,
                "height": 60,
                "dataset_id": id,
                "dataset_name": name,
                "annotations": {"id": [f"{id}_1"], "category_id": [0], "bbox": [BOX]},
            }
            for id, (name, _) in names.items()
        ]
        put_shard(
            root,
            "rf100_vl",
            f"{split}-00000-of-00001",
            [*rows, rows[0] | {"image_id": "7_1", "annotations": None}],
        )
