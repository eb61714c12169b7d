"""Generate two versions of an export's labels, with known differences and pixels that show the truth."""

import json
import math
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from visverify.classes import Classes
from visverify.classes.table import build_class_table
from visverify.config_loader import load_settings
from visverify.plan.parent import ParentDataset
from visverify.plan.planning import plan_items
from visverify.plan.sampling import sample_images
from visverify.plan.splitting import split_images
from visverify.sources.fetch import fetch_images
from visverify.sources.index import index_source

WIDTH, HEIGHT = SIZE = 420, 280
COLORS = {"tomato": (230, 20, 20), "plum": (130, 20, 230), "lime": (20, 230, 20), "lemon": (240, 230, 10)}
CLASSES = list(COLORS)
#: What the original version can do to an object. Each but the last two is an error.
CHANGES = ("class", "twin", "shift", "cut", "spurious", "missing", "duplicate", "slight", "tiny")
ERROR_TYPES = {
    "class": ["real_class"],
    "twin": ["real_class"],
    "shift": ["real_box", "real_mask"],
    "cut": ["real_mask"],
    "spurious": ["real_spurious"],
    "missing": ["real_missing"],
    "duplicate": ["real_duplicate"],
}


class Label(NamedTuple):
    name: str
    polygon: np.ndarray

    @property
    def box(self):
        return [*self.polygon.min(0).tolist(), *np.ptp(self.polygon, axis=0).tolist()]


class ReviewedImage(NamedTuple):
    corrected: list[Label]
    original: list[Label]
    change: str  #: one of `CHANGES`, or ""


def make_label(name, x, y, width, height):
    """Return an ellipse of 16 vertices in the given box."""
    angles = np.linspace(0, math.tau, 16, endpoint=False)
    unit_points = np.column_stack([np.cos(angles), np.sin(angles)]) / 2 + 0.5
    return Label(name, (unit_points * (width, height) + (x, y)).round(2))


def generate_image(rng, change):
    """Return three to five objects in a grid of six cells, of which the original has `change` in one."""
    names = rng.sample(CLASSES, 2)
    *labels, absent = [
        make_label(
            names[index % 2],
            140 * (cell % 3) + rng.randrange(12, 30),
            140 * (cell // 3) + rng.randrange(12, 30),
            rng.randrange(50, 80),
            rng.randrange(50, 80),
        )
        for index, cell in enumerate(rng.sample(range(6), rng.randrange(4, 7)))
    ]
    first, others = labels[0], labels[1:]
    other_name = rng.choice([name for name in CLASSES if name != first.name])
    # The built-in tables let all but `plum` overlap, and two overlapping classes need a larger object.
    twin_name = other_name if first.name == "plum" else "plum"

    def shift_first(share):
        return first._replace(polygon=first.polygon + np.array([share * first.box[2], 0]))

    cut_polygon = np.vstack([first.polygon[:1], first.polygon.mean(0), first.polygon[4:]])
    replacements = {
        "": [first],
        "class": [first._replace(name=other_name)],
        "twin": [first, first._replace(name=twin_name)],
        "shift": [shift_first(rng.uniform(0.15, 0.35))],
        "cut": [first._replace(polygon=cut_polygon)],  # A quadrant is missing, and the box is the same.
        "spurious": [first, absent],
        "missing": [],
        "duplicate": [first, shift_first(0.15)],
        "slight": [shift_first(0.055)],
        "tiny": [shift_first(0.02)],
    }
    original = [*replacements[change], *others]
    return ReviewedImage(labels, rng.sample(original, len(original)), change)


def generate_images(count, changed_share=0.6, seed=0):
    """Return `count` images. The changed ones take the `CHANGES` in rotation."""
    rng, changed_count = random.Random(seed), round(changed_share * count)
    changes = [CHANGES[index % len(CHANGES)] if index < changed_count else "" for index in range(count)]
    return [generate_image(rng, change) for change in rng.sample(changes, count)]


def count_planted_errors(images):
    return Counter(name for image in images for name in ERROR_TYPES.get(image.change, ()))


def paint_image(index, labels):
    """Return `labels` in their classes' colours, on a grey pattern that makes the image distinct."""
    pattern = Image.frombytes("L", (9, 6), random.Random(index).randbytes(54))
    image = pattern.resize(SIZE, Image.Resampling.BILINEAR).convert("RGB")
    for label in labels:
        ImageDraw.Draw(image).polygon((label.polygon - 0.5).round().ravel().tolist(), COLORS[label.name])
    return image


def write_images(directory, images):
    directory.mkdir(parents=True)
    for index, image in enumerate(images):
        paint_image(index, image.corrected).save(directory / f"p{index}.jpg", quality=90)


def write_coco(path, label_lists, *, names=CLASSES, file_name="p{}.jpg", scale=1, seed=0):
    """Write a COCO file in which `seed` decides every id. `names` respells `CLASSES`."""
    rng = random.Random(seed)
    image_ids, class_ids = rng.sample(range(10**6), len(label_lists)), rng.sample(range(1, 99), len(CLASSES))
    annotations = [
        {
            "image_id": image_id,
            "category_id": class_ids[CLASSES.index(label.name)],
            "bbox": [scale * value for value in label.box],
            "segmentation": [(scale * label.polygon).ravel().tolist()],
        }
        for image_id, labels in zip(image_ids, label_lists, strict=True)
        for label in labels
    ]
    size = {"width": round(scale * WIDTH), "height": round(scale * HEIGHT)}
    data = {
        "images": [
            {"id": id, "file_name": file_name.format(index)} | size for index, id in enumerate(image_ids)
        ],
        "categories": [{"id": id, "name": name} for id, name in zip(class_ids, names, strict=True)],
        "annotations": [
            annotation | {"id": id}
            for annotation, id in zip(annotations, rng.sample(range(10**7), len(annotations)), strict=True)
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path


def write_versions(root, images):
    """Write both versions as COCO files that share `images/`, and return the export's settings."""
    write_images(root / "images", images)
    corrected = write_coco(root / "annotations/after.json", [image.corrected for image in images])
    original = write_coco(root / "annotations/before.json", [image.original for image in images], seed=1)
    return {"path": str(corrected), "original": str(original)}


def create_settings(export, cache, **config):
    """Return the settings of a build from the one export `fruit`."""
    return load_settings({"exports": {"fruit": export}, "cache": str(cache), **config}, only_exports=True)


def sample_export(settings):
    """Return the sampled index, the summary and the class rows of a build with `settings`."""
    index = index_source(settings, "fruit")
    class_rows = build_class_table(settings, index.classes).rows
    [sample], summary = sample_images({"fruit": index}, class_rows, ParentDataset(), settings)
    return sample, summary, class_rows


def plan_export(settings):
    """Return the items and the summary of a build with `settings`, without rendering it."""
    sample, summary, class_rows = sample_export(settings)
    fetched, parent = fetch_images(settings, "fruit", sample), ParentDataset()
    domains, split_summary = split_images([fetched], summary, Classes(class_rows), parent, settings)
    return plan_items(domains, split_summary, class_rows, parent, settings)


def count_errors(review):
    counts = Counter()
    for tally in review.errors:
        counts[tally.error_type] += tally.count
    return counts


def read_image_index(source_id):
    """Return the index of the generated image that `source_id` is on."""
    return int(Path(source_id.partition("#")[0]).stem.removeprefix("p"))
