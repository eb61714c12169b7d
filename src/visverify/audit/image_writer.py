"""Write the images of the report's gallery."""

from pathlib import Path
from typing import NamedTuple

from visverify.files import link_file


class ImageWriter(NamedTuple):
    output_directory: Path
    #: The images of an earlier report. Linking one is quicker than writing a copy, and deleting it later.
    reusable_directory: Path | None = None

    def write_image(self, name: str, data: bytes) -> None:
        """Make `data` the content of the file `name` in `output_directory`."""
        path = self.output_directory / name
        if path.exists() and path.stat().st_size == len(data):
            return
        existing = self.reusable_directory and self.reusable_directory / name
        if existing and existing.is_file() and existing.read_bytes() == data:
            link_file(existing, path)
        else:
            path.write_bytes(data)
