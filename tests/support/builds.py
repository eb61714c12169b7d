"""Run the real workflow, as a user does."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw
from support.snakemake_fork import fork_snakemake

from visverify.dataset.read import open_dataset

ROOT = Path(__file__).parents[2]
SNAKEFILE = ROOT / "Snakefile"
PUBLIC_SOURCES = ("coco", "lvis", "open_images", "plantdoc", "isic", "doclaynet", "publaynet", "rf100_vl")
CLASS_COLORS = {"apple": "red", "leaf": "green", "plum": "purple", "lemon": "yellow", "stone": "gray"}


def write_export(directory, image_count=40):
    """Write a COCO export of coloured hexagons, and return the config that builds from it alone.

    The PNG files are not compressed, so their bytes, and the item ids, depend on no library version.
    """
    directory.mkdir(parents=True)
    rng, images, annotations = random.Random(0), [], []
    for image_id in range(image_count):
        image = Image.frombytes("RGB", (8, 6), rng.randbytes(144)).resize(
            (320, 240), Image.Resampling.NEAREST
        )
        for column in range(3):
            width, height = rng.randrange(48, 80, 4), rng.randrange(48, 100, 4)
            x, y = 104 * column + rng.randrange(8, 24), rng.randrange(10, 130)
            outline = [(1, 0), (3, 0), (4, 2), (3, 4), (1, 4), (0, 2)]
            polygon = [value for u, v in outline for value in (x + u * width // 4, y + v * height // 4)]
            class_index = rng.randrange(len(CLASS_COLORS))
            ImageDraw.Draw(image).polygon(polygon, list(CLASS_COLORS.values())[class_index])
            geometry = {"bbox": [x, y, width, height], "segmentation": [polygon]}
            annotations.append(
                {"id": len(annotations), "image_id": image_id, "category_id": class_index} | geometry
            )
        image.save(directory / f"{image_id}.png", compress_level=0)
        images.append({"id": image_id, "file_name": f"{image_id}.png", "width": 320, "height": 240})
    categories = [{"id": index, "name": name} for index, name in enumerate(CLASS_COLORS)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (directory / "annotations.json").write_text(json.dumps(coco))
    return {
        "sources": dict.fromkeys(PUBLIC_SOURCES),
        "exports": {"shapes": {"path": str(directory), "license": "CC0-1.0", "attribution": "Generated"}},
        "test_per_cell": 8,
        "dev_per_cell": 2,
    }


def run_snakemake(directory, config, *options, cores=2, snakefile=SNAKEFILE, is_forked=True):
    """Run Snakemake in `directory`, and return the process with stderr merged into its stdout.

    `is_forked=False` starts a new interpreter, for a test that depends on its start-up or its exit.
    """
    directory.mkdir(parents=True, exist_ok=True)
    arguments = [*options, "-s", str(snakefile), "--cores", str(cores)]
    if config is not None:
        (directory / "config.json").write_text(json.dumps(config))
        arguments += ["--configfile", "config.json"]
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    if is_forked:
        return fork_snakemake(arguments, directory, environment)
    command = [sys.executable, "-m", "snakemake", *arguments]
    return subprocess.run(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def build_dataset(directory, config, *options, **keywords):
    """Build into `directory/results`, and return the dataset."""
    process = run_snakemake(directory, config, *options, **keywords)
    assert process.returncode == 0, process.stdout
    return open_dataset(directory / "results" / "dataset")


def list_pending_rules(directory, config, **keywords):
    """Return the rules of a dry run, with the source where they have one."""
    process = run_snakemake(directory, config, "--dry-run", **keywords)
    assert process.returncode == 0, process.stdout
    jobs = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", process.stdout, re.MULTILINE)
    return {name + "".join(re.findall(r"wildcards: .*source(=\w+)", body)) for name, body in jobs} - {"all"}


def read_tree(directory):
    """Return the bytes of each file under `directory`, by its relative path."""
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }
