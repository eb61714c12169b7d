"""Audit a new dataset, and write its report and its summary."""

from pathlib import Path

from visverify.audit.image_writer import ImageWriter
from visverify.audit.report import write_report
from visverify.audit.rules import require_passed_checks
from visverify.audit.runner import audit_dataset
from visverify.audit.verdicts import summarize_audit
from visverify.build.summary import format_summary
from visverify.dataset.read import open_dataset
from visverify.files import write_file
from visverify.results import REPORT_IMAGES, REPORT_SUMMARY


def audit_and_report(
    dataset_directory: Path, warnings: list[str], output_directory: Path, installed_report: Path, cores: int
) -> None:
    """Write the report of the dataset to `output_directory`, or raise `UserError` if a check fails.

    The images of `installed_report`, which need not exist, are linked where they are identical.
    """
    dataset = open_dataset(dataset_directory)
    assert dataset.manifest is not None
    image_writer = ImageWriter(output_directory / REPORT_IMAGES, installed_report / REPORT_IMAGES)
    audit, rows = audit_dataset(dataset, cores, image_writer)
    require_passed_checks(audit.checks, str(dataset_directory))
    write_report(dataset.manifest, audit, rows, warnings, output_directory)
    summary = format_summary(dataset.manifest, summarize_audit(audit), warnings)
    write_file(output_directory / REPORT_SUMMARY, summary + "\n")
