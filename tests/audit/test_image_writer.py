import pytest

from visverify.audit.image_writer import ImageWriter


@pytest.fixture
def writer(tmp_path):
    for name in ("new", "old"):
        (tmp_path / name).mkdir()
    (tmp_path / "old/a.jpg").write_bytes(b"first")
    return ImageWriter(tmp_path / "new", tmp_path / "old")


def test_an_identical_image_of_the_earlier_report_is_linked(writer):
    writer.write_image("a.jpg", b"first")
    assert (writer.output_directory / "a.jpg").samefile(writer.reusable_directory / "a.jpg")


def test_an_image_with_the_same_name_and_other_content_is_not_reused(writer):
    writer.write_image("a.jpg", b"other")
    assert [(directory / "a.jpg").read_bytes() for directory in writer] == [b"other", b"first"]
