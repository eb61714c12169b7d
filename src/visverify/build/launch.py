"""Run the packaged workflow, showing only its jobs' own messages and its summary."""

import os
import subprocess
import sys
from pathlib import Path

import msgspec

from visverify.build.install import lock_results
from visverify.build.job import MESSAGES_TO_STDOUT
from visverify.build.phases import check_output_paths, define_phases, is_class_table_output
from visverify.build.summary import read_summary, read_warnings
from visverify.config import Settings
from visverify.files import PIPELINE, write_file
from visverify.results import ResultPaths


def run_workflow(settings: Settings, cores: int) -> int:
    """Build what `settings` describe on `cores` cores, and return the exit status."""
    check_output_paths(settings)
    results = ResultPaths(Path(settings.results))
    with lock_results(results) as lock_file:
        config_path = results.work / "config.json"
        write_file(config_path, msgspec.json.encode(settings))
        command = [sys.executable, "-P", "-m", "snakemake", "--cores", str(max(1, cores))]
        command += ["--snakefile", str(PIPELINE / "Snakefile"), "--directory", str(results.work)]
        # The hooks would take the lock and print the summary a second time.
        command += ["--configfile", str(config_path), "--no-hooks", "--nocolor"]
        # Snakemake exits no sooner than 1 s after it starts its last job, so the empty `all` job is skipped.
        command += ["--until", "install_results"]
        command += ["install_class_table"] if is_class_table_output(settings) else []
        log_path = results.logs / "snakemake.log"
        log_path.parent.mkdir(exist_ok=True)
        with log_path.open("wb") as log_file:
            process = subprocess.run(
                command,
                env=os.environ | {MESSAGES_TO_STDOUT: "1"},
                stdout=sys.__stderr__,
                stderr=log_file,
                pass_fds=[lock_file.fileno()],  # so that the lock holds even if this process is killed
            )
        if process.returncode:
            print(read_warnings(define_phases(settings).source_warnings), end="", file=sys.stderr)
            print(f"The build stopped. Details are in {log_path}", file=sys.stderr)
            return 2
        print(read_summary(results))
    return 0
