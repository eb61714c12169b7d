"""One module for each public source, found by its name. See docs/adding-a-source.md."""
