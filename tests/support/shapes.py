"""Awkward masks, and pycocotools as the measure of them."""

import cv2
import numpy as np
from pycocotools import mask as coco

KINDS = ("blob", "polygon", "thin", "tiny", "holed", "many-part", "edge-touching", "ragged", "whole frame")


def generate_edge_case_masks(kind, seed):
    """Return a bitmap of the shape `kind`, in a non-square image."""
    rng = np.random.default_rng(seed)
    height, width = int(rng.integers(180, 260)), int(rng.integers(280, 400))
    bitmap = np.zeros((height, width), np.uint8)
    centre = int(rng.integers(110, width - 110)), int(rng.integers(75, height - 75))

    def draw_ellipse(center, axes, value=1):
        cv2.ellipse(bitmap, center, axes, float(rng.uniform(0, 180)), 0, 360, value, -1)

    if kind in ("polygon", "ragged"):
        angles = np.sort(rng.uniform(0, 2 * np.pi, 14 if kind == "polygon" else 200))
        radii = rng.uniform(30 if kind == "polygon" else 52, 60, len(angles))
        points = np.c_[centre[0] + radii * np.cos(angles), centre[1] + radii * np.sin(angles)]
        cv2.fillPoly(bitmap, [points.astype(np.int32)], 1)
    elif kind == "many-part":
        for _ in range(5):
            draw_ellipse((int(rng.integers(40, width - 40)), int(rng.integers(40, height - 40))), (22, 14))
    elif kind == "whole frame":
        bitmap[:] = 1
    else:
        axes = {"thin": (90, int(rng.integers(1, 5))), "tiny": (int(rng.integers(1, 7)), 3)}.get(
            kind, (60, 45)
        )
        draw_ellipse(
            (int(rng.choice([5, width - 5])), centre[1]) if kind == "edge-touching" else centre, axes
        )
        if kind == "holed":
            draw_ellipse(centre, (25, 15), 0)
    return bitmap


def encode_bitmap(bitmap):
    return coco.encode(np.asfortranarray(bitmap.astype(np.uint8)))


def compute_coco_iou(a, b):
    return float(coco.iou([encode_bitmap(a)], [encode_bitmap(b)], [0])[0, 0])
