"""Index an export together with its original version, the labels before a review."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

import msgspec

from visverify import comparison, images
from visverify.classes.labels import derive_name
from visverify.exceptions import UserError
from visverify.export_settings import ExportSettings
from visverify.geometry import boxes, shapes
from visverify.records import Annotation, Index, Photo, Polygons, Review, Rle, Size
from visverify.sources import exports
from visverify.sources.exports.export import Export, get_content_key
from visverify.sources.exports.remedies import DUPLICATE
from visverify.sources.versions.differences import DifferenceClassifier
from visverify.sources.versions.matching import FrameAnnotation, match_annotations
from visverify.sources.versions.photos import NO_CORRECTED_PHOTO, LabelledFrame, pair_frames

_MAX_FRAME_SIDE = 1024  #: Larger frames compare masks more precisely, and more slowly.
_EDGE_TOLERANCE_PX = 1.5  #: Formats differ in rounding, and in whether pixels count from 0 or from 1.
#: A class with this many annotations in one version and none in the other was added, renamed or merged.
#: Lower values also leave out the real errors of rare classes.
_MIN_CLASS_CHANGE_COUNT = 10
#: Of the original annotations. If fewer keep their class and box, one version was misread.
_MIN_AGREEMENT_SHARE = 0.1
_MIN_COUNT_FOR_AGREEMENT = 20

type FramePair = tuple[LabelledFrame, LabelledFrame]  #: corrected, original


def index_versions(name: str, settings: ExportSettings) -> Index:
    """Return the index of the export `name`, with each annotation compared with `settings.original`."""
    # With `complete`, an annotation is marked incomplete only where its image has an unreadable one.
    export = Export(name, msgspec.structs.replace(settings, complete=True), keep_duplicates=True)
    index = exports.index_export(export)
    original_export, original_index = _read_original(name, settings, export)
    frames, original_frames = _list_frames(export, index), _list_frames(original_export, original_index)

    review = index.provenance.review = Review(original_sha256=original_index.provenance.sha256)
    pairs: list[FramePair] = []
    for frame, original in zip(frames, pair_frames(frames, original_frames), strict=True):
        if isinstance(original, str):
            review.skipped.photo(original)
        else:
            pairs.append((frame, original))
    review.compared_photo_count = len(pairs)
    review.skipped.photo(
        NO_CORRECTED_PHOTO, len(original_frames) - len({original.photo.id for _, original in pairs})
    )
    if not pairs:
        raise UserError(
            f"{settings.original}: none of its {len(original_frames):,} labelled photos is among the "
            f"{len(frames):,} of {settings.path} ({', '.join(review.skipped.photos)}). Give two versions of "
            "the labels of the same photos"
        )

    spellings = _match_spellings(index, original_index)
    shared_labels = _find_shared_labels(pairs, spellings)
    for pair in pairs:
        for outcome in _compare_photo(pair, spellings, shared_labels):
            review.skipped.object(outcome)
    _check_agreement(pairs, settings, name)
    for photo in index.photos:
        index.dropped.object(DUPLICATE, _finish_annotations(photo, is_complete=settings.complete))
    index.warnings += [f"Original version: {warning}" for warning in original_index.warnings]
    return index


def _read_original(name: str, settings: ExportSettings, corrected: Export) -> tuple[Export, Index]:
    """Return the original version. If it has only label files, they describe the images of `corrected`."""
    assert settings.original is not None
    original_settings = ExportSettings(
        path=settings.original, complete=True, **msgspec.structs.asdict(settings.original_options)
    )
    settings_path = f"{name}/original_options"
    export = Export(settings_path, original_settings, keep_duplicates=True)
    try:
        return export, exports.index_export(export)
    except UserError:
        if export.images or export.image_directory.root == corrected.image_directory.root:
            raise
    export = Export(
        settings_path, original_settings, keep_duplicates=True, image_directory=corrected.directory
    )
    return export, exports.index_export(export)


def _list_frames(export: Export, index: Index) -> list[LabelledFrame]:
    frames = []
    for photo in index.photos:
        header = export.read_image_header(photo.id)
        assert header is not None
        frames.append(
            LabelledFrame(photo, header.exif_transposed_size, header.orientation)
            if photo.upright
            else LabelledFrame(photo, header.size, 1)
        )
    return frames


def _match_spellings(corrected: Index, original: Index) -> dict[str, str]:
    """Return the corrected spelling of each original class that has one: `red car` for `Red_Car`."""
    labels = {source_class.label for source_class in corrected.classes}
    by_name = {derive_name(label): label for label in sorted(labels)}
    return {
        label: label if label in labels else by_name[derive_name(label)]
        for label in (source_class.label for source_class in original.classes)
        if derive_name(label) in by_name
    }


def _find_shared_labels(pairs: Sequence[FramePair], spellings: Mapping[str, str]) -> set[str]:
    """Return the classes that both versions declare, except those that the review introduced or emptied."""
    corrected_counts = Counter(
        annotation.label for frame, _ in pairs for annotation in frame.photo.annotations
    )
    original_counts = Counter(
        spellings.get(annotation.label) for _, frame in pairs for annotation in frame.photo.annotations
    )
    return {
        label
        for label in spellings.values()
        if (counts := (corrected_counts[label], original_counts[label]))
        and (min(counts) > 0 or max(counts) < _MIN_CLASS_CHANGE_COUNT)
    }


def _compare_photo(pair: FramePair, spellings: Mapping[str, str], shared_labels: Set[str]) -> Iterator[str]:
    """Set `comparisons` on the corrected photo's annotations, and add the original ones that match none.

    Yields the outcome of each original annotation that cannot be added, because its class is gone.
    """
    frame, original_frame = pair
    photo, size = frame.photo, images.fit_size(frame.size, _MAX_FRAME_SIDE)
    corrected = list(_create_annotations(frame, size, {}))
    originals = list(_create_annotations(original_frame, size, spellings))
    annotations = [*photo.annotations, *original_frame.photo.annotations]
    match_annotations(originals, corrected)
    classifier = DifferenceClassifier(
        shared_labels,
        _EDGE_TOLERANCE_PX * max(1, *(a / b for a, b in zip(size, original_frame.size, strict=True))),
        is_fully_read=len(annotations) == len(corrected) + len(originals)
        and all(annotation.complete for annotation in annotations),
    )
    comparisons = classifier.classify_annotations(originals, corrected)
    for region in corrected:
        region.annotation.comparisons = tuple(comparisons[region])
    scale_x, scale_y = _get_scale(frame, size)
    for region in originals:
        if region not in comparisons:
            continue
        if region.label not in shared_labels:
            yield comparisons[region][0].outcome
            continue
        x, y, width, height = region.box
        photo.annotations.append(
            Annotation(
                f"original/{region.annotation.id}",
                region.label,
                (x / scale_x, y / scale_y, width / scale_x, height / scale_y),
                unfit=comparison.ONLY_IN_ORIGINAL,
                comparisons=tuple(comparisons[region]),
            )
        )


def _get_scale(frame: LabelledFrame, size: Size) -> tuple[float, float]:
    """Return the factors from the coordinates of `frame` to the pixels of an image of `size`."""
    width, height = (1, 1) if frame.photo.normalised else frame.size
    return size[0] / width, size[1] / height


def _create_annotations(
    frame: LabelledFrame, size: Size, spellings: Mapping[str, str]
) -> Iterator[FrameAnnotation]:
    """Yield the annotations of `frame` that lie in the image, scaled and clipped to `size`."""
    scale_x, scale_y = scale = _get_scale(frame, size)
    for annotation in frame.photo.annotations:
        try:
            is_mask = isinstance(annotation.mask, Polygons | Rle)
            shape = shapes.rescale_mask(annotation.mask, scale, size) if is_mask else None  # type: ignore[arg-type]
        except shapes.InvalidShapeError:
            continue
        if annotation.box:
            x, y, width, height = annotation.box
            x, y, width, height = x * scale_x, y * scale_y, width * scale_x, height * scale_y
        else:
            x, y, width, height = shapes.compute_bounds(shape) if shape else (0, 0, 0, 0)
        if boxes.compute_intersection_area((x, y, width, height), (0, 0, *size)):
            left, top = max(0, x), max(0, y)
            box = left, top, min(size[0], x + width) - left, min(size[1], y + height) - top
            yield FrameAnnotation(
                annotation, spellings.get(annotation.label, annotation.label), box, shape, size
            )


def _check_agreement(pairs: Sequence[FramePair], settings: ExportSettings, name: str) -> None:
    """Raise `UserError` if so few annotations agree that the differences cannot be a review's corrections."""
    original_count = sum(len(original.photo.annotations) for _, original in pairs)
    outcomes = comparison.BOX_UNCHANGED, comparison.SMALL_BOX_DIFFERENCE
    agreeing_count = sum(
        comparison.find_comparison(annotation.comparisons, *outcomes) is not None
        for frame, _ in pairs
        for annotation in frame.photo.annotations
    )
    if original_count >= _MIN_COUNT_FOR_AGREEMENT and agreeing_count < _MIN_AGREEMENT_SHARE * original_count:
        raise UserError(
            f"{settings.original}: only {agreeing_count:,} of its {original_count:,} labels have the same "
            f"class and box in {settings.path}. Check that both versions have the same class names, and set "
            f"`box_format` or `class_names` under `exports.{name}.original_options` if its files need them"
        )


def _finish_annotations(photo: Photo, *, is_complete: bool) -> int:
    """Apply the setting `complete` to `photo`, remove its repeated annotations, and return their number."""
    distinct: dict[object, Annotation] = {}
    for annotation in photo.annotations:
        annotation.complete = annotation.complete and is_complete
        distinct.setdefault(get_content_key(annotation), annotation)
    repeat_count = len(photo.annotations) - len(distinct)
    photo.annotations = list(distinct.values())
    return repeat_count
