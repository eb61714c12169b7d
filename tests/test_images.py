import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from visverify import images

IMAGE = Image.fromarray(data.astronaut()[:200, 100:420])


def encode_image(image, image_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def make_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_in_pillow_and_only_on_request(image_format, orientation):
    file = encode_image(IMAGE, image_format, exif=make_exif(orientation))
    header = images.read_header(file)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))), int)
    assert header == ((320, 200), orientation)
    assert np.abs(images.decode_image(file, header.exif_transposed_size, orientation) - upright).mean() < 1
    assert images.decode_image(file).shape == (200, 320, 3)


@pytest.mark.parametrize(
    ("mode", "image_format"), [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "PNG"), ("L", "JPEG")]
)
def test_every_mode_becomes_rgb(mode, image_format):
    image = IMAGE.convert(mode)
    assert (
        np.abs(
            images.decode_image(encode_image(image, image_format)) - np.asarray(image.convert("RGB"), int)
        ).mean()
        < 6
    )


def test_16_bit_greyscale_is_rescaled():
    image_16_bit = Image.fromarray(np.array([[0, 2000, 4000]], np.uint16))
    assert images.decode_image(encode_image(image_16_bit, "PNG"))[0, :, 0].tolist() == [0, 128, 255]


def test_transparency_becomes_white():
    assert (images.decode_image(encode_image(Image.new("RGBA", (2, 2)), "PNG")) == 255).all()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
def test_a_truncated_file_is_unreadable(image_format):
    file = encode_image(IMAGE, image_format)
    with pytest.raises(images.UnreadableImageError):
        images.compute_perceptual_hash(file[: len(file) // 2])


@pytest.mark.parametrize("progressive", [False, True])
def test_a_bare_jpeg_has_the_same_pixels_and_no_metadata(progressive):
    file = encode_image(
        IMAGE, exif=make_exif(6), xmp=b"<x>secret</x>", comment=b"secret", progressive=progressive
    )
    stripped = images.strip_jpeg_metadata(file + encode_image(IMAGE, exif=make_exif(3)), IMAGE.size)
    assert b"Exif" not in stripped
    assert b"secret" not in stripped
    assert (images.decode_image(stripped) == images.decode_image(file)).all()


def test_segments_after_fill_bytes_are_listed_and_stripped():
    plain = encode_image(IMAGE)
    file = plain[:2] + b"\xff\xff\xff\xe1\x00\x08secret" + plain[2:]
    assert next(images.iter_jpeg_segments(file)) == (0xE1, 4, 14)
    assert images.strip_jpeg_metadata(file, IMAGE.size) == plain


def test_an_image_over_the_pixel_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 320 * 200 - 1)
    with pytest.raises(images.UnreadableImageError, match="over the limit"):
        images.decode_image(encode_image(IMAGE))


@pytest.mark.parametrize("marker", [b"\xe1", b"\xed", b"\xfe"])  # EXIF, IPTC, a comment
def test_a_jpeg_with_metadata_after_its_scan_or_no_end_is_encoded_again(marker):
    file = encode_image(IMAGE)
    late = file[:-2] + b"\xff" + marker + b"\x00\x0asecret\xff\xd9" + file[-2:]
    assert [images.strip_jpeg_metadata(data_bytes, IMAGE.size) for data_bytes in (late, file[:-2])] == [
        None,
        None,
    ]


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "I;16"])
def test_a_mask_is_read_as_pillow_reads_it(mode):
    file = encode_image(
        Image.fromarray((np.asarray(IMAGE)[..., 0] > 100) * np.uint8(200)).convert(mode), "PNG"
    )
    assert (images.decode_greyscale(file) == np.asarray(Image.open(io.BytesIO(file)).convert("L"))).all()
    with pytest.raises(images.UnreadableImageError):
        images.decode_greyscale(file[: len(file) // 2])


def test_only_an_rgb_jpeg_of_the_stored_size_keeps_its_data():
    files = [
        encode_image(IMAGE, "PNG"),
        encode_image(IMAGE.convert("L")),
        encode_image(IMAGE.convert("CMYK")),
        encode_image(IMAGE.reduce(2)),
    ]
    assert [images.strip_jpeg_metadata(file, IMAGE.size) for file in files] == [None] * 4


@pytest.mark.parametrize("size", [(4001, 3003), (2500, 1300), (1025, 1025)])
def test_downscaling_preserves_edge_positions(size):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[:, size[0] * 9 // 10 :] = 255
    small = images.decode_image(images.encode_jpeg(pixels), images.fit_size(size, 1024))
    assert (small[5, :, 0] < 128).sum() == pytest.approx(921.6, abs=1)


def test_the_hash_is_stable_under_reencoding_and_differs_between_images():
    original, copy, other = (
        images.compute_perceptual_hash(file)
        for file in (
            encode_image(IMAGE),
            encode_image(IMAGE.reduce(2), quality=40),
            encode_image(Image.fromarray(data.coffee())),
        )
    )
    assert (original ^ copy).bit_count() <= 4
    assert (original ^ other).bit_count() > 16
