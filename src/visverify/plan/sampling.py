"""Choose the images to fetch, from the indexes and the seed.

A domain's sample depends only on the sources that feed it, so a change to one domain leaves the others alone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from visverify.classes import Classes, ClassRow
from visverify.config import SamplingSettings
from visverify.hashing import compute_digest, create_rng
from visverify.plan.completeness.eligibility import list_promising_labels
from visverify.plan.eligibility import RejectionLog, get_rejection_reason
from visverify.plan.parent import ParentDataset, check_compatible
from visverify.plan.real.sampling import select_review_photos
from visverify.plan.real.screening import screen_differences
from visverify.plan.records import DUPLICATE_IMAGE, ClassStatistics, ImageRole, SamplingSummary
from visverify.records import Index, Photo, get_source_name
from visverify.tasks import BOX_SET_TASK, DEV_SHARE, TASK_SPECS

NO_TARGET = "no object that can be a target"
NOT_SAMPLED = "not drawn for this build"
MIN_IMAGES_PER_DOMAIN = 64  #: A domain with no more images than this is always sampled in full.


class Kind(IntEnum):
    """What a task needs of an image. A higher value is scarcer, and is served first."""

    BOX = 0
    MASK = 1
    BOX_SET = 2


_KINDS = {
    None: Kind.BOX,
    "box": Kind.BOX,
    "mask": Kind.MASK,
    "box_set": Kind.BOX_SET,
}  #: by a task's geometry
# More objects give closer matches, and cost downloads. Many box sets find no partner with their box count.
_OBJECTS_PER_ITEM = {Kind.BOX: 1.1, Kind.MASK: 1.4, Kind.BOX_SET: 4.0}
_MIN_RESERVE_OBJECTS = {Kind.BOX: 140, Kind.MASK: 60, Kind.BOX_SET: 200}
_ITEMS_PER_IMAGE = 2  #: the expected yield of a `test` or `dev` image
_TRAIN_MARGIN = 1.5
_CLASS_RUN_LENGTH = 4  #: Images of a class come in runs, so that an item finds a control of its class.
_MIN_ROW_GROUPS = 16  #: for a domain; adjacent rows are alike, but each row group is a download


class Demand(NamedTuple):
    """A domain's need for images with one kind of annotation."""

    domain: str
    kind: Kind


class PhotoCandidate(NamedTuple):
    """An image that can serve a `Demand`."""

    photo: Photo
    labels: list[str]  #: of its eligible annotations
    has_second_source: bool = False  #: so that its objects may be verified


Sample = dict[str, tuple[ImageRole, Photo]]  #: by `_get_original_key`


def sample_images(
    indexes: Mapping[str, Index],
    class_rows: list[ClassRow],
    parent: ParentDataset,
    settings: SamplingSettings,
) -> tuple[list[Index], SamplingSummary]:
    """Return the images to fetch from each of `indexes`, and their roles. Those of `parent` are included."""
    check_compatible(parent, settings)
    rows = {(row.subset, row.label): row for row in class_rows}
    log = RejectionLog(
        {name: index.dropped for name, index in indexes.items()},
        {name: _count_annotations(indexes[name]) for name in settings.exports},
    )
    candidates: dict[str, list[tuple[Demand, PhotoCandidate]]] = defaultdict(list)
    usable: dict[str, list[Photo]] = defaultdict(list)
    set_domains = settings.list_domains(BOX_SET_TASK)
    for name, index in indexes.items():
        if index.provenance.review:
            screen_differences(index, index.provenance.review, Classes(class_rows))
        for photo in index.photos:
            if labels_by_demand := _list_eligible_labels(photo, rows, settings, log):
                for row in list_promising_labels(photo, rows) if set_domains else ():
                    if row.domain in set_domains:
                        labels_by_demand.setdefault(Demand(row.domain, Kind.BOX_SET), []).append(row.label)
                usable[name].append(photo)
                candidates[_get_original_key(photo)] += [
                    (demand, PhotoCandidate(photo, labels)) for demand, labels in labels_by_demand.items()
                ]
            else:
                index.dropped.photo(NO_TARGET)

    sample = _pin_parent_images(indexes, parent, settings)
    by_demand = _assign_domains(candidates, sample, settings)
    for domain in settings.tasks:
        if domain in settings.reviewed_exports:
            domain_photos = (candidate.photo for candidate in by_demand.get(Demand(domain, Kind.BOX), ()))
            for photo in select_review_photos(domain_photos, domain, settings):
                sample.setdefault(_get_original_key(photo), (ImageRole(domain), photo))
        _sample_domain(domain, by_demand, sample, settings)

    roles: dict[str, dict[str, ImageRole]] = defaultdict(dict)
    sampled_indexes = []
    for name, index in indexes.items():
        for photo in usable[name]:
            if not _is_fetched(photo, sample):
                index.dropped.photo(DUPLICATE_IMAGE if _get_original_key(photo) in sample else NOT_SAMPLED)
        photos = [photo for photo in index.photos if _is_fetched(photo, sample)]
        for photo in photos:
            roles[photo.subset][photo.id] = sample[_get_original_key(photo)][0]
        sampled_indexes.append(Index(photos, []))
    provenance = {name: index.provenance for name, index in indexes.items()}
    return sampled_indexes, SamplingSummary(roles, provenance, log.dropped, log.class_statistics)


def _get_original_key(photo: Photo) -> str:
    """Return a key that all copies of one original image share."""
    return photo.origin or f"{photo.subset}\0{photo.id}"


def _is_fetched(photo: Photo, sample: Sample) -> bool:
    """Return whether `photo` is sampled, or holds another source's annotations of a sampled image."""
    entry = sample.get(_get_original_key(photo))
    return entry is not None and (entry[1] is photo or entry[1].subset != photo.subset)


def _count_annotations(index: Index) -> dict[str, ClassStatistics]:
    counts = Counter(annotation.label for photo in index.photos for annotation in photo.annotations)
    return {label: ClassStatistics(count) for label, count in counts.most_common()}


def _list_eligible_labels(
    photo: Photo, rows: Mapping[tuple[str, str], ClassRow], settings: SamplingSettings, log: RejectionLog
) -> dict[Demand, list[str]]:
    """Return the labels that `photo` has for each demand, and set `unfit` on its other annotations.

    Sizes are upper bounds here. `split_images` measures the remaining annotations on the fetched image.
    """
    long_side = max(photo.width, photo.height)
    scale_x = scale_y = min(1, settings.max_side / long_side) if long_side else 1
    if photo.normalised and long_side:
        scale_x, scale_y = scale_x * photo.width, scale_y * photo.height
    elif photo.normalised:
        scale_x = scale_y = settings.max_side
    labels: dict[tuple[str, Kind], list[str]] = defaultdict(list)
    for annotation in photo.annotations:
        row, box = rows.get((photo.subset, annotation.label)), annotation.box
        size = (box[2] * scale_x, box[3] * scale_y) if box else (math.inf, math.inf)
        annotation.unfit = annotation.unfit or get_rejection_reason(row, *size, settings)
        if annotation.unfit or row is None:
            log.add_rejection(photo.subset, annotation.label, annotation.unfit, size)
            continue
        labels[row.domain, Kind.BOX].append(annotation.label)
        if annotation.mask is not None:
            labels[row.domain, Kind.MASK].append(annotation.label)
    return {Demand(*demand): demand_labels for demand, demand_labels in labels.items()}


def _pin_parent_images(
    indexes: Mapping[str, Index], parent: ParentDataset, settings: SamplingSettings
) -> Sample:
    """Return the sample of the images that the rows of `parent` come from."""
    roles = {
        (item.source_dataset, item.source_id.rpartition("#")[0]): ImageRole(
            item.domain, item.split == "train"
        )
        for item in parent.items
        if settings.has_domain(item.domain)
    }
    return {
        _get_original_key(photo): (role, photo)
        for index in (indexes.values() if roles else ())
        for photo in index.photos
        if (role := roles.get((get_source_name(photo.subset), photo.id)))
    }


def _assign_domains(
    candidates: Mapping[str, list[tuple[Demand, PhotoCandidate]]], pinned: Sample, settings: SamplingSettings
) -> dict[Demand, list[PhotoCandidate]]:
    """Give each original image to one domain, and return the candidates for each demand.

    An image that suits several domains goes to the one that its source supplies least so far. Of an
    original's copies within a subset, only the first is a candidate.
    """
    demands = {key: sorted({demand for demand, _ in entries}) for key, entries in candidates.items()}
    domain_counts = {key: len({demand.domain for demand in demands[key]}) for key in candidates}
    shared = [key for key in candidates if domain_counts[key] > 1]
    shared.sort(key=lambda key: (domain_counts[key], compute_digest(settings.seed, key)))
    supply: Counter[tuple[str, Demand]] = Counter()
    by_demand: dict[Demand, list[PhotoCandidate]] = defaultdict(list)
    for key in (*(key for key in candidates if domain_counts[key] == 1), *shared):
        subset = candidates[key][0][1].photo.subset
        if key in pinned:
            domain = pinned[key][0].domain
        else:
            domain = min(demands[key], key=lambda demand: (-demand.kind, supply[subset, demand])).domain
        supply.update((subset, demand) for demand in demands[key] if demand.domain == domain)
        has_second_source = any(candidate.photo.subset != subset for _, candidate in candidates[key])
        first_copies: dict[str, Photo] = {}
        for demand, candidate in candidates[key]:
            photo = candidate.photo
            if demand.domain == domain and first_copies.setdefault(photo.subset, photo) is photo:
                by_demand[demand].append(PhotoCandidate(photo, candidate.labels, has_second_source))
    return by_demand


def _sample_domain(
    domain: str, by_demand: Mapping[Demand, list[PhotoCandidate]], sample: Sample, settings: SamplingSettings
) -> None:
    """Add images of `domain` to `sample`: first for `test` and `dev`, then for `train`."""
    tasks = settings.tasks[domain]
    # An image's split is known only once it is fetched, so the sample must cover the scarcer of the two.
    per_cell = max(settings.test_per_cell / (1 - DEV_SHARE), settings.dev_per_cell / DEV_SHARE)
    cell_counts = Counter(_KINDS[TASK_SPECS[task].geometry] for task in tasks)
    required, ranked = {}, {}
    for kind in sorted(cell_counts, reverse=True):
        item_count = cell_counts[kind] * per_cell
        required[kind] = item_count * _OBJECTS_PER_ITEM[kind] + _MIN_RESERVE_OBJECTS[kind]
        demand = Demand(domain, kind)
        ranked[kind] = _rank_candidates(by_demand.get(demand, []), required[kind], settings.seed)

    counted: set[str] = set()

    def take_candidates(kind: Kind, role: ImageRole) -> Iterator[PhotoCandidate]:
        """Yield candidates for `role`, the parent's first, adding each to `sample`."""
        queue = ranked[kind]
        for candidate in sorted(queue, key=lambda other: _get_original_key(other.photo) not in sample):
            key = _get_original_key(candidate.photo)
            if key not in counted and sample.setdefault(key, (role, candidate.photo))[0] == role:
                counted.add(key)
                yield candidate

    for kind, remaining in required.items():
        for candidate in take_candidates(kind, ImageRole(domain)):
            remaining -= (
                _ITEMS_PER_IMAGE if kind is Kind.BOX else min(len(candidate.labels), _ITEMS_PER_IMAGE)
            )
            if remaining <= 0 and len(counted) >= MIN_IMAGES_PER_DOMAIN:
                break
    for kind in required if settings.train_per_cell else ():
        remaining = cell_counts[kind] * settings.train_per_cell * _TRAIN_MARGIN
        for candidate in take_candidates(kind, ImageRole(domain, is_train_only=True)):
            # An object is the correct item of a task once, so it yields one pair per task on average.
            remaining -= min(settings.train_items_per_photo, 2 * len(candidate.labels) * cell_counts[kind])
            if remaining <= -_MIN_RESERVE_OBJECTS[kind]:
                break


def _rank_candidates(
    candidates: list[PhotoCandidate], required_yield: float, seed: int
) -> list[PhotoCandidate]:
    """Return `candidates` in sampling order. Subsets are interleaved; multi-class ones get more."""
    by_subset: dict[str, list[PhotoCandidate]] = defaultdict(list)
    for candidate in candidates:
        by_subset[candidate.photo.subset].append(candidate)
    weights = {
        subset: min(4, len({label for candidate in members for label in candidate.labels}))
        for subset, members in by_subset.items()
    }
    turns = []
    for subset, members in sorted(by_subset.items()):
        share = weights[subset] / sum(weights.values())
        preferred, others = _partition_by_row_group(members, required_yield * share, share, seed)
        ordered = [*_order_by_class(preferred, seed), *others]
        turns += [(rank / weights[subset], candidate) for rank, candidate in enumerate(ordered)]
    return [candidate for _, candidate in sorted(turns, key=lambda turn: turn[0])]


def _partition_by_row_group(
    candidates: list[PhotoCandidate], required_yield: float, share: float, seed: int
) -> tuple[list[PhotoCandidate], list[PhotoCandidate]]:
    """Return the candidates of enough parquet row groups for `required_yield`, and the remaining ones."""
    row_groups: dict[tuple[str, int], list[PhotoCandidate]] = defaultdict(list)
    for candidate in candidates:
        photo = candidate.photo
        file_name = photo.url.rpartition("/")[2] if photo.row_group >= 0 else ""
        row_groups[file_name, photo.row_group].append(candidate)
    preferred: list[PhotoCandidate] = []
    others: list[PhotoCandidate] = []
    # Subsets share files, so all of them visit the row groups in one order.
    for index, key in enumerate(sorted(row_groups, key=lambda key: compute_digest(seed, key))):
        is_needed = len(preferred) * _ITEMS_PER_IMAGE < 1.3 * required_yield
        (preferred if is_needed or index < max(2, share * _MIN_ROW_GROUPS) else others).extend(
            row_groups[key]
        )
    return preferred, others


def _order_by_class(candidates: list[PhotoCandidate], seed: int) -> list[PhotoCandidate]:
    """Return `candidates` in an order that samples each class by the square root of its frequency."""
    rng = create_rng(seed, candidates[0].photo.subset)
    candidates = sorted(
        rng.sample(candidates, len(candidates)), key=lambda other: not other.has_second_source
    )
    indices_by_label: dict[str, list[int]] = defaultdict(list)
    for index, candidate in enumerate(candidates):
        for label in dict.fromkeys(candidate.labels):
            indices_by_label[label].append(index)
    priorities = [math.inf] * len(candidates)
    for indices in indices_by_label.values():
        offset, rate = rng.random(), math.sqrt(len(indices))
        for rank, index in enumerate(indices):
            priorities[index] = min(priorities[index], (offset + rank // _CLASS_RUN_LENGTH) / rate)
    return [candidates[index] for index in sorted(range(len(candidates)), key=priorities.__getitem__)]
