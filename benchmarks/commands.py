"""Time each command and the Python API on an ordinary input, and on large and crowded photos.

python benchmarks/commands.py

The large input is 24 photos of 12 megapixels; the crowded one is 24 photos with 1,000 objects each.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.hub import Hub

from visverify import api
from visverify.dataset.read import open_dataset

NAMES = "anchor apple barrel candle drum feather hammer kettle ladder mitten pillow violin".split()  # noqa: SIM905
PHOTOS = 24


def write_export(directory, size, columns, rows):
    """A COCO export of blobs on a grid, on grainy photos."""
    rng, objects = np.random.default_rng(0), []
    directory.mkdir()
    cell, angles = np.array(size) / (columns, rows), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for photo in range(PHOTOS):
        pixels = cv2.resize(rng.integers(40, 200, (6, 8, 3), np.uint8), size)
        pixels += rng.integers(0, 24, pixels.shape, np.uint8)
        for position in np.ndindex(columns, rows):
            outline = cell * (
                np.add(position, 0.5)
                + rng.uniform(0.4, 0.49, (24, 1)) * np.c_[np.cos(angles), np.sin(angles)]
            )
            class_index = int(rng.integers(len(NAMES)))
            cv2.fillPoly(pixels, [outline.astype(np.int32)], (20 * class_index, 128, 255 - 20 * class_index))
            box = [*outline.min(0), *np.ptp(outline, axis=0)]
            shape = {"bbox": box, "segmentation": [outline.ravel().tolist()]}
            objects.append({"id": len(objects), "image_id": photo, "category_id": class_index, **shape})
        cv2.imwrite(str(directory / f"{photo}.jpg"), pixels)
    photos = [{"id": n, "file_name": f"{n}.jpg", "width": size[0], "height": size[1]} for n in range(PHOTOS)]
    classes = [{"id": n, "name": name} for n, name in enumerate(NAMES)]
    (directory / "labels.json").write_text(
        json.dumps({"images": photos, "annotations": objects, "categories": classes})
    )


def time_command(directory, *arguments, env=None):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "visverify", *arguments],
        cwd=directory,
        env=env,
        check=True,
        capture_output=True,
    )
    print(f"{time.perf_counter() - start:6.2f} s  visverify {' '.join(arguments)}", flush=True)


def time_dataset_commands(directory, results):
    dataset = f"{results}/dataset"
    time_command(directory, "audit", dataset)
    time_command(directory, "render", dataset, "--style", "side_by_side", "--out", f"{results}/drawn")
    time_command(directory, "preview", "mask_leak", "--results", results)
    time_command(directory, "judge", dataset, "--judge", "random", "--out", f"{results}/answers.jsonl")
    time_command(directory, "score", dataset, f"{results}/answers.jsonl", "--out", f"{results}/scores")
    with Hub() as hub:  # on loopback
        time_command(
            directory,
            "publish",
            dataset,
            "owner/name",
            env=os.environ | hub.get_environment(directory / "hf"),
        )


def time_python_api(row):
    calls = {"damage_box": lambda: api.damage_box((99, 99, 200, 150), 0.7, size=(640, 480))}
    calls["render"] = lambda: api.render(row)
    for height, width in ((480, 640), (3000, 4000)):
        mask = np.hypot(*np.ogrid[-height // 2 : height // 2, -width // 2 : width // 2]) < height / 4
        calls[f"damage_mask, {width} x {height}"] = lambda mask=mask: api.damage_mask(mask, 0.7)
    for name, call in calls.items():
        print(f"{1000 * min(timeit.repeat(call, number=1, repeat=5)):6.2f} ms api.{name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        time_command(root, "--help")
        time_command(root, "demo", "--out", "demo")
        time_dataset_commands(root, "demo")
        time_python_api(next(open_dataset(root / "demo/dataset").rows(["segmentation"], images=["image"])))
        (root / "small.yaml").write_text("min_object_px: 16")
        for name, layout in {"large": ((4000, 3000), 4, 3), "crowded": ((1600, 1000), 40, 25)}.items():
            write_export(root / name, *layout)
            time_command(root, "build", name, "--config", "small.yaml", "--out", f"{name}-results")
            time_dataset_commands(root, f"{name}-results")
            time_command(root, "check", name, "--judge", "random", "--out", f"{name}-checked")
