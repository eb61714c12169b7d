"""Generated annotations and classes, and the planner run on them in this process, with no image files."""

import copy
from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple

import numpy as np

from visverify.classes import Classes, ClassRow
from visverify.config_loader import load_settings
from visverify.geometry import shapes
from visverify.hashing import compute_digest
from visverify.manifest import Manifest
from visverify.plan.parent import ParentDataset, ParentItem
from visverify.plan.planning import plan_items
from visverify.plan.records import ClassStatistics, ImageRole, SamplingSummary
from visverify.plan.splitting import split_images
from visverify.records import (
    AnnotatedImage,
    Dropped,
    FetchedImages,
    ImageFile,
    LabelledObject,
    get_source_name,
)

IMAGE_SIZE = (640, 480)


def create_class_rows(count=14, subset="s", prefix="c", **fields):
    """Return the classes `c0`, `c1`, ...; each even one is similar to the next. The domain is the source."""
    return [
        ClassRow(
            subset, name, name, domain=get_source_name(subset), similar=[f"{prefix}-{index // 2}"], **fields
        )
        for index in range(count)
        for name in [f"{prefix}{index}"]
    ]


def create_object(label, box, *, has_mask=True, **fields):
    """Return an annotation whose mask is the ellipse in `box`. `create_scene` sets its subset and id."""
    x, y, width, height = box
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    outline = np.c_[x + width / 2 * (1 + np.cos(angles)), y + height / 2 * (1 + np.sin(angles))].ravel()
    return LabelledObject("", "", label, box, shapes.polygons([outline]) if has_mask else None, **fields)


def create_scene(index, objects, subset="s", phash=None, group=""):
    photo_id = compute_digest(subset, index)
    for position, annotation in enumerate(objects):
        annotation.subset, annotation.source_id = subset, f"{subset}-{index}#{position}"
    image_file = ImageFile(f"{index}.jpg", photo_id, IMAGE_SIZE)
    phash = int(photo_id, 16) if phash is None else phash
    return AnnotatedImage(
        subset, f"{subset}-{index}", image_file, phash, "CC0-1.0", "generated", objects, "", group
    )


def create_scenes(count, class_rows, *, has_mask=False, seed=0):
    """Return images of the subset of `class_rows`, each with two adjacent objects of a class and a third."""
    rng, labels, annotated_images = Random(seed), [row.label for row in class_rows], []
    for index in range(count):
        x, y, side, label = (
            rng.randint(20, 200),
            rng.randint(20, 100),
            rng.randint(50, 160),
            rng.choice(labels),
        )
        boxes = [
            (x, y, side, side),
            (x + side + 2, y, side - 12, side),
            (rng.randint(20, 450), 330, side, 70),
        ]
        objects = [
            create_object(name, box, has_mask=has_mask)
            for name, box in zip([label, label, rng.choice(labels)], boxes, strict=True)
        ]
        annotated_images.append(create_scene(index, objects, class_rows[0].subset))
    return annotated_images


class Plan(NamedTuple):
    items: list  #: without the parent's
    summary: object
    domains: list
    settings: object

    def list_pairs(self):
        """Return `(incorrect, correct)` for each pair."""
        pairs = defaultdict(list)
        for item in sorted(self.items, key=lambda item: item.error_type == "none"):
            pairs[item.pair_id].append(item)
        return list(pairs.values())

    def get_reason(self, task, error_type, split="test"):
        (count,) = [
            count
            for count in self.summary.counts
            if (count.task, count.domain, count.split, count.error_type) == (task, "s", split, error_type)
        ]
        return count.reason

    def to_parent(self):
        items = [
            ParentItem(
                *(item.id, item.pair_id, item.task, item.split, item.domain, item.source, item.source_id),
                *(item.image_file.digest, item.group_id, item.gt_class, item.error_type, item.tags),
                *(() if item.task == "classification" else (item.gt_box, item.box)),
            )
            for item in self.items
        ]
        manifest = Manifest(
            visverify="0",
            seed=0,
            config={
                key: getattr(self.settings, key) for key in ("max_side", "style", "train_items_per_photo")
            },
            libraries={},
            sources={},
            exports=[],
            error_types=self.summary.error_specs,
            counts=self.summary.counts,
            raised_caps=self.summary.raised_caps,
            dropped={},
            notes=[],
            shards={},
            retired_ids=self.summary.retired_ids,
            excluded_annotations=self.summary.excluded_annotations,
        )
        return ParentDataset(manifest, items)


def create_settings(export_names, **config):
    exports = {name: {"path": "."} for name in export_names}
    return load_settings(
        {"exports": exports, "test_per_cell": 44, "dev_per_cell": 4}, config, only_exports=True
    )


def split_scenes(annotated_images, class_rows, parent=None, lost_images=None, **config):
    """Return the result of `split_images`, and the settings. Each source is an export and a domain."""
    annotated_images = copy.deepcopy(annotated_images)
    settings = create_settings(
        {get_source_name(annotated_image.subset) for annotated_image in annotated_images}, **config
    )
    roles, label_counts = defaultdict(dict), defaultdict(Counter)
    for annotated_image in annotated_images:
        roles[annotated_image.subset][annotated_image.id] = ImageRole(get_source_name(annotated_image.subset))
        label_counts[get_source_name(annotated_image.subset)].update(
            annotation.label for annotation in annotated_image.objects
        )
    statistics = {
        name: {label: ClassStatistics(count) for label, count in counts.most_common()}
        for name, counts in label_counts.items()
    }
    sampling = SamplingSummary(roles, {}, {name: Dropped() for name in settings.source_names}, statistics)
    fetched = [
        FetchedImages(
            [
                annotated_image
                for annotated_image in annotated_images
                if get_source_name(annotated_image.subset) == name
            ],
            Dropped(dict(lost_images or {})),
        )
        for name in settings.source_names
    ]
    return *split_images(
        fetched, sampling, Classes(class_rows), parent or ParentDataset(), settings
    ), settings


def plan_scenes(
    annotated_images, class_rows, parent=None, *, tasks=None, min_option_count=2, cores=1, **config
):
    domains, split_summary, settings = split_scenes(annotated_images, class_rows, parent, **config)
    for images in domains:
        images.tasks, images.min_option_count = tasks or images.tasks, min_option_count
    items, summary = plan_items(
        domains, split_summary, class_rows, parent or ParentDataset(), settings, cores
    )
    return Plan(items, summary, domains, settings)
