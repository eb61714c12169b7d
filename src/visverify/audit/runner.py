"""Audit a dataset: run its checks and the blind probe."""

from visverify.audit.findings import Audit
from visverify.audit.image_writer import ImageWriter
from visverify.audit.items import StoredItem
from visverify.audit.probe import MIN_ITEMS_PER_LABEL, import_model, run_blind_probe
from visverify.audit.reader import read_stored_dataset
from visverify.audit.rules import run_checks
from visverify.dataset.read import Dataset


def audit_dataset(
    dataset: Dataset, cores: int = 1, image_writer: ImageWriter | None = None
) -> tuple[Audit, list[StoredItem]]:
    """Return the audit of `dataset` and its items. A broken check is a result, not an exception.

    With `image_writer`, the images that the report shows are written in the same pass.
    """
    if image_writer:
        image_writer.output_directory.mkdir(parents=True, exist_ok=True)
    row_count = sum(shard.rows for shard in dataset.manifest.shards.values()) if dataset.manifest else 0
    preload = import_model if row_count >= 2 * MIN_ITEMS_PER_LABEL else None
    stored = read_stored_dataset(dataset, cores, image_writer, preload)
    checks = run_checks(stored)
    blind = run_blind_probe(stored.items, stored.error_types, cores)
    is_ok = all(check.status != "broken" for check in checks)
    return Audit(is_ok, len(stored.items), checks, blind), stored.items
