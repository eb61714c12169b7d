"""Measure how long the report of a large build takes to become usable in Chromium.

python benchmarks/report.py DATASET [--items 66000]

The items of DATASET are repeated under new ids. Needs the `dev` extra, and `chromium` on PATH.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from visverify.audit.image_writer import ImageWriter
from visverify.audit.report import write_report
from visverify.audit.runner import audit_dataset
from visverify.dataset.read import open_dataset
from visverify.hashing import compute_digest

RUN_COUNT = 5


def write_large_report(dataset_name, item_count, output_directory):
    dataset = open_dataset(dataset_name)
    audit, items = audit_dataset(dataset, image_writer=ImageWriter(output_directory / "pictures"))
    copies = [
        replace(item, id=compute_digest(index)) for index, item in enumerate(islice(cycle(items), item_count))
    ]
    start = time.process_time()
    write_report(dataset.manifest, audit, copies, [], output_directory)
    print(f"write_report: {time.process_time() - start:.1f} s of CPU")


def time_page(browser, url):
    """Return the wall and CPU seconds until the gallery shows items, and the wall seconds of a search."""
    page = browser.new_page()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")
    start = time.perf_counter()
    page.goto(url, wait_until="commit")
    page.wait_for_selector("#items .item", state="attached")
    loaded = time.perf_counter()
    metrics = {
        metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
    }
    search_start = time.perf_counter()
    page.fill("[name=text]", "mask_eroded")
    page.wait_for_function("location.hash.includes('mask_eroded')")
    filtered = time.perf_counter()
    page.close()
    return loaded - start, metrics["ProcessTime"], filtered - search_start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--items", type=int, default=66_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        page_path = Path(directory, "index.html")
        write_large_report(args.dataset, args.items, page_path.parent)
        print(f"index.html: {page_path.stat().st_size / 1e6:.1f} MB for {args.items:,} items")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = [time_page(browser, page_path.as_uri()) for _ in range(RUN_COUNT)]
    for name, seconds in zip(("open", "open, renderer CPU", "search"), zip(*runs, strict=True), strict=True):
        print(f"{name}: median {statistics.median(seconds):.2f} s ({min(seconds):.2f}-{max(seconds):.2f})")


if __name__ == "__main__":
    main()
