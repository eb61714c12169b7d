"""Run Snakemake's command line in a forked process that has imported it already, which saves a second."""

import multiprocessing
import os
import subprocess
import sys
import tempfile

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "__main__",
        "smart_open",
        "snakemake.cli",
        "snakemake.report.html_reporter",
        "visverify.build.install",
        "visverify.build.phases",
        "visverify.build.summary",
        "visverify.config_loader",
    ]
)


def fork_snakemake(arguments, directory, environment):
    """Run `snakemake ARGUMENTS` in `directory`, and return the process with stderr merged into its stdout."""
    with tempfile.NamedTemporaryFile("r") as output:
        process = _CONTEXT.Process(target=_run_main, args=(arguments, directory, environment, output.name))
        process.start()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, output.read())


def _run_main(arguments, directory, environment, output_path):
    from snakemake.cli import main

    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(output_path, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    sys.argv = ["snakemake", *arguments]
    main()
