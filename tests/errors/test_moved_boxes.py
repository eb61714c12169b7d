from random import Random

import pytest

from visverify.errors.base import Region
from visverify.errors.boxes import generate_moved_boxes


@pytest.mark.parametrize("margin", [0, 1, 3])
def test_an_edge_at_the_image_border_moves_only_as_the_main_edge(margin):
    """A main edge moves by at least 5 px."""
    region = Region((margin, 100, 200, 150), (640, 480))
    shifts = {box[0] - margin for box in generate_moved_boxes(region, 0.6, Random(0))}
    assert {shift for shift in shifts if shift < 5} == {0}
