"""Render a dataset's card (README.md), which `datasets` and the Hub read, and its other documents."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from visverify import tasks
from visverify.dataset.croissant import is_generated_croissant, render_croissant
from visverify.licenses import UNKNOWN_LICENSE, assess_publication, is_unknown_license, parse_licenses
from visverify.manifest import CARD, CROISSANT_FILE, LICENSE_FILE, Manifest, compute_shard_digest
from visverify.tasks import SPLITS, TASKS, Split, Task

#: The first line of every LICENSE that visverify writes.
LICENSE_TITLE = "Licences and credits of this VisVerify-Bench build"

type LicenseCounts = Mapping[str, Mapping[str, int]]  #: row counts by source, then by licence text

#: The licences that the Hub has an id for. It refuses a card that names any other.
_HUB_LICENSE_IDS = {
    *("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "unlicense", "cc0-1.0"),
    *(
        "cc-by-2.0",
        "cc-by-3.0",
        "cc-by-4.0",
        "cc-by-sa-3.0",
        "cc-by-sa-4.0",
        "cc-by-nc-4.0",
        "cc-by-nc-sa-4.0",
    ),
    *("cdla-permissive-1.0", "cdla-permissive-2.0", "cdla-sharing-1.0"),
}
_HUB_TASK_CATEGORIES = {
    "classification": "image-classification",
    "detection": "object-detection",
    "segmentation": "image-segmentation",
    "completeness": "object-detection",
}
_HUB_SIZE_LIMITS = {
    "n<1K": 10**3,
    "1K<n<10K": 10**4,
    "10K<n<100K": 10**5,
    "100K<n<1M": 10**6,
    "1M<n<10M": 10**7,
}


def render_documents(
    manifest: Manifest,
    license_counts: LicenseCounts,
    repo_id: str | None = None,
    allowed_licenses: Iterable[str] = (),
) -> dict[str, str]:
    """Return the text of README.md, LICENSE and croissant.json, by file name.

    The quick start loads `repo_id`, or the working directory if that is None. `allowed_licenses` lists
    the restricted licences under which the owner has chosen to publish.
    """
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"text": _escape_markdown, "line": _join_lines, "number": "{:,}".format}
    license_texts = {text for counts in license_counts.values() for text in counts}
    configs = _group_shard_paths(manifest)
    row_count = sum(shard.rows for shard in manifest.shards.values())
    context = {
        "manifest": manifest,
        "tasks": tasks,
        "repo_id": repo_id,
        "configs": configs,
        "digest": compute_shard_digest(manifest.shards),
        "row_count": row_count,
        "has_train_split": any("train" in splits for splits in configs.values()),
        "license_title": LICENSE_TITLE,
        "license_counts": {source: counts for source, counts in license_counts.items() if counts},
        "license_urls": {
            license.id: license.url
            for text in license_texts
            for license in parse_licenses(text)
            if license.url
        },
        "conditions": assess_publication(license_texts, allowed_licenses).describe_conditions(),
        "hub_licenses": sorted({hub_id for text in license_texts for hub_id in _get_hub_license_ids(text)}),
        "hub_tasks": list(dict.fromkeys(_HUB_TASK_CATEGORIES[task] for task in configs)),
        "hub_size": next(
            (name for name, limit in _HUB_SIZE_LIMITS.items() if row_count < limit), "10M<n<100M"
        ),
        **_tabulate_counts(manifest),
    }
    templates = {CARD: "card.md.jinja", LICENSE_FILE: "license.txt.jinja"}
    texts = {name: environment.get_template(template).render(context) for name, template in templates.items()}
    return texts | {CROISSANT_FILE: render_croissant(manifest, license_counts, repo_id)}


def _tabulate_counts(manifest: Manifest) -> dict[str, object]:
    """Return the item counts of the card's tables. No table has a key whose count is zero."""
    split_counts: Counter[tuple[str, Task, Split]] = Counter()
    error_counts: Counter[str] = Counter()
    error_tables: dict[Task, Counter[tuple[str, str]]] = {}  # by task, then by domain and error type
    for count in manifest.counts:
        if count.built:
            split_counts[count.domain, count.task, count.split] += count.built
            error_counts[count.error_type] += count.built
            error_tables.setdefault(count.task, Counter())[count.domain, count.error_type] += count.built
    return {
        "split_counts": split_counts,
        "error_counts": error_counts,
        "error_tables": error_tables,
        "cells": {(domain, task) for domain, task, _ in split_counts},
        "domains": sorted({domain for domain, _, _ in split_counts}),
        "planned_count": sum(count.planned for count in manifest.counts),
    }


def _group_shard_paths(manifest: Manifest) -> dict[Task, dict[Split, list[str]]]:
    """Return the paths of the non-empty shards, by task and split."""
    paths: dict[Task, dict[Split, list[str]]] = {}
    for path, shard in sorted(manifest.shards.items()):
        if shard.rows:
            paths.setdefault(shard.task, {}).setdefault(shard.split, []).append(path)
    return {
        task: {split: paths[task][split] for split in SPLITS if split in paths[task]}
        for task in TASKS
        if task in paths
    }


def is_user_document(name: str, data: bytes) -> bool:
    """Return whether the dataset's file `name`, with content `data`, is a user's and must not be replaced.

    Release 0.1 wrote no LICENSE or croissant.json, so a user may have added either to its dataset.
    """
    if name == LICENSE_FILE:
        return not data.startswith(LICENSE_TITLE.encode())
    return name == CROISSANT_FILE and not is_generated_croissant(data)


def _get_hub_license_ids(license_text: str) -> set[str]:
    if is_unknown_license(license_text):
        return {UNKNOWN_LICENSE}
    license_ids = {license.id.lower() for license in parse_licenses(license_text)}
    return {name if name in _HUB_LICENSE_IDS else "other" for name in license_ids} or {"other"}


def _join_lines(value: str) -> str:
    return " ".join(value.split())


def _escape_markdown(value: str) -> str:
    """Return `value` as one line that Markdown shows literally, also in a table cell."""
    special_characters = r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])|^[#+-]|(?<=\d)[.)](?= )"
    return re.sub(special_characters, r"\\\g<0>", _join_lines(value))
