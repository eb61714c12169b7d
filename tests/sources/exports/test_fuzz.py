"""Damaged files give an index that later stages can use, or a `UserError`. FUZZ=20000 runs longer."""

import base64
import json
import os
import re
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.export_files import (
    NAMES,
    PHOTO,
    ROW,
    encode_png,
    index_export,
    load_scenes,
    make_coco,
    make_voc,
    make_voc_object,
)

from visverify.exceptions import UserError
from visverify.images import UnreadableImageError
from visverify.records import Index

MASK_PATCH = base64.b64encode(encode_png(np.ones((2, 2), np.uint8))).decode()
MASK_PNG = encode_png(np.pad(np.ones((40, 60), np.uint8), ((30, 30), (20, 120))))
VOC_MASKS = {"SegmentationObject/a.png": MASK_PNG, "SegmentationClass/a.png": MASK_PNG}
MASKS = (
    {"segmentation": [[20, 30, 80, 30, 20, 70]]},
    {"segmentation": {"size": [100, 200], "counts": [3030, 40, 16930]}},
)
ROTATION = "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
POLYGON = "<polygon><x1>21</x1><y1>31</y1><x2>81</x2><y2>31</y2><x3>21</x3><y3>71</y3></polygon>"
COCO = make_coco(
    *MASKS,
    {"attributes": {"rotation": 5}},
    licenses=[{"id": 1, "name": "MIT"}],
    info={"contributor": "Label Studio"},
)
ROWS = ROW + "0 0.1 0.3 0.4 0.3 0.3 0.7 0.1 0.5\n0 0.1 0.3 0.4 0.3 0.4 0.7 0.1 0.7\n"
LABELME = {
    "shapes": [
        {"label": "dog", "points": [[20, 30], [80, 30], [20, 70]], "group_id": 1, "shape_type": "polygon"},
        {"label": "dog", "points": [[5, 5], [6, 6]], "group_id": 1, "shape_type": "mask", "mask": MASK_PATCH},
        {"label": "cat", "points": [[50, 50], [60, 60]], "shape_type": "circle"},
        {"label": "cat", "points": [[5, 0], [9, 4], [5, 8], [1, 4]], "shape_type": "oriented_rectangle"},
        {"label": "_background_", "points": [[25, 35], [30, 40]], "shape_type": "rectangle"},
    ],
    "imagePath": "a.jpg",
    "imageWidth": 200,
    "imageHeight": 100,
}
CVAT = """<annotations><version>1.1</version><image name="a.jpg" width="200" height="100">
<box label="dog" xtl="20" ytl="30" xbr="80" ybr="70" rotation="2"/>
<polygon label="cat" points="20,30;80,30;20,70" group_id="1"/>
<mask label="cat" rle="1, 2, 1" left="5" top="5" width="2" height="2" group_id="1"/>
<ellipse label="cat" cx="50" cy="50" rx="9" ry="7"/></image></annotations>"""
ROTATED_BOX = "<robndbox><cx>50</cx><cy>50</cy><w>20</w><h>10</h><angle>0.1</angle></robndbox>"
POSES = "0 0.7 0.7 0.2 0.2 0.61 0.7 0.75 0.72 0.7 0.65\n1 0.5 0.5 0.2 0.2 31\n" * 2
#: The file to damage, its text, and the rest of its export.
SEEDS = {
    "c.json": (json.dumps(COCO), {}),
    "a.xml": (
        make_voc(
            make_voc_object(more=ROTATION), make_voc_object(more=POLYGON), more="<filename>a.jpg</filename>"
        ),
        {},
    ),
    "a.json": (json.dumps(LABELME), {}),
    "annotations.xml": (CVAT, {}),
    "Annotations/a.xml": (make_voc(make_voc_object(more=ROTATED_BOX), make_voc_object()), VOC_MASKS),
    "labelmap.txt": ("background:0,0,0::\ndog:1,1,1::\n", VOC_MASKS),
    "labels/a.txt": (POSES, {"data.yaml": NAMES}),
    "a.txt": (ROWS, {"data.yaml": NAMES}),
    "data.yaml": (
        "nc: 2\nkpt_shape: [2, 2]\nnames:\n  0: cat\n  1: dog\nroboflow:\n  license: MIT\n",
        {"a.txt": ROWS},
    ),
    "notes.json": (json.dumps({"categories": COCO["categories"]}), {"a.txt": ROW}),
}
INVALID_TOKENS = [
    *("NaN", "Infinity", "-Infinity", "1e308", "-1e308", "1e-320", "0", "-1", "2", "0.5", "2e8", "²", "٣"),
    *("null", "true", "[]", "{}", "[[]]", "[{}]", ",", ":", "<", ">", "&", "&a", "*a"),
    *("", " ", "\n", "\0", '""', '"x"', '"\\ud800"', '"../a.jpg"', "9" * 400, f'"{"9" * 5000}"', "[" * 2000),
]
TOKEN = r'("[^"]*"|[\w.]+|\W)'
FLAT_VALUE = r"(\[[^\[\]{}]*\]|\{[^{}]*\})"


def check_index(files):
    with tempfile.TemporaryDirectory() as root:
        try:
            index = index_export(Path(root), files | {"a.jpg": PHOTO})
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(index), type=Index) == index
            for annotated_image in load_scenes(index):
                assert len({entry.source_id for entry in annotated_image.objects}) == len(
                    annotated_image.objects
                )
                assert {entry.label for entry in annotated_image.objects if not entry.unfit} <= {
                    c.label for c in index.classes
                }
        except (UserError, UnreadableImageError) as error:
            assert isinstance(error, UnreadableImageError) or str(error).startswith(root)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=int(os.environ.get("FUZZ", 60)), deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_damaged_files(name, data):
    text, other_files = SEEDS[name]
    for _ in range(data.draw(st.integers(1, 3))):
        pattern = data.draw(st.sampled_from([TOKEN, FLAT_VALUE, r"([\d.]+)"]))
        tokens = re.split(pattern, text)
        if len(tokens) > 1:
            tokens[data.draw(st.sampled_from(range(1, len(tokens), 2)))] = data.draw(
                st.sampled_from(INVALID_TOKENS) | st.text(max_size=4)
            )
        text = "".join(tokens)
    check_index(other_files | {name: text})


@pytest.mark.parametrize("name", VOC_MASKS)
@settings(max_examples=int(os.environ.get("FUZZ", 60)), deadline=None, derandomize=True, database=None)
@given(start=st.integers(0, len(MASK_PNG)), length=st.integers(0, 40), replacement=st.binary(max_size=4))
def test_damaged_png_masks(name, start, length, replacement):
    damaged = MASK_PNG[:start] + replacement + MASK_PNG[start + length :]
    check_index(VOC_MASKS | {name: damaged, "Annotations/a.xml": make_voc()})
