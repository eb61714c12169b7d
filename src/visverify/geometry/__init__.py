"""Boxes, masks and their overlap. Nothing here knows of sources or error types."""
