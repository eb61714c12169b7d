import json

from support.checking import edit_annotations, run_check


def test_the_area_of_overlapping_polygons_is_that_of_their_union(export, tmp_path):
    first, second = [40, 30, 120, 30, 40, 110], [40, 30, 120, 30, 120, 110, 40, 110]
    edit_annotations(export, {0: {"segmentation": [first, second]}})
    run_check(export, "random")
    labels = json.loads((tmp_path / "checked/annotations.coco.json").read_text())["annotations"]
    assert [label["area"] for label in labels if len(label["segmentation"]) == 2] == [80 * 80]
