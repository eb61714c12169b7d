from pathlib import Path

from visverify.build.audit import audit_and_report
from visverify.build.job import log_job
from visverify.files import load_record

if __name__ == "__main__":
    with log_job(snakemake):
        audit_and_report(
            Path(snakemake.input.dataset),
            [*load_record(snakemake.input.warnings, list[str]), *snakemake.params.warnings],
            Path(snakemake.output.report),
            Path(snakemake.params.installed_report),
            snakemake.threads,
        )
