"""The labels of a generated image agree with its pixels."""

import numpy as np
import pytest
from scipy import ndimage

from visverify.demo import pages, scenes
from visverify.demo.sprites import load_themes


@pytest.mark.parametrize("theme", load_themes())
def test_masks_cover_exactly_what_was_drawn(theme, monkeypatch):
    magenta = (255, 0, 255)
    layout = scenes.LAYOUTS[theme]
    plain = scenes.Layout(
        lambda _, size: np.full((*size[::-1], 3), magenta, np.uint8),
        layout.max_rotation,
        has_adjacent_pair=True,
    )
    monkeypatch.setitem(scenes.LAYOUTS, theme, plain)
    for seed in range(3):
        generated = scenes.draw_scene(theme, np.random.default_rng(seed))
        painted = (generated.pixels != magenta).any(axis=2)
        mask_counts = sum(labeled_mask.mask.bitmap() for labeled_mask in generated.objects)
        assert mask_counts.max() == 1
        assert painted[mask_counts > 0].all()
        assert not painted[~ndimage.maximum_filter(mask_counts > 0, 9)].any()
        assert min(generated.box_areas) >= 32**2


@pytest.mark.parametrize("draw", [pages.draw_doclaynet_page, pages.draw_publaynet_page])
def test_all_ink_on_a_page_lies_in_one_tight_box(draw):
    for seed in range(4):
        page = draw(np.random.default_rng(seed))
        is_foreground = page.pixels[..., 1] < 250
        assert (sum(labeled_mask.mask.bitmap() for labeled_mask in page.objects)[is_foreground] == 1).all()
        for x, y, w, h in page.boxes:
            inside = is_foreground[y : y + h, x : x + w]
            assert all(edge.any() for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1]))


def test_a_lesion_is_the_dark_patch():
    for seed in range(5):
        generated = scenes.draw_lesion(np.random.default_rng(seed))
        dark, mask = generated.pixels[..., 0] < 170, generated.objects[0].mask.bitmap() > 0
        assert (dark & mask).sum() / (dark | mask).sum() > 0.93


def test_the_seed_changes_the_images():
    first, repeated, other = (
        scenes.ImageGenerator(seed).generate_image(scenes.draw_lesion).jpeg for seed in (0, 0, 1)
    )
    assert first == repeated != other
