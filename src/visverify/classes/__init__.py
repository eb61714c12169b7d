"""Class names as judges see them, and how the classes relate."""

from visverify.classes.relations import ANYTHING, Classes, ClassRow

__all__ = ["ANYTHING", "ClassRow", "Classes"]
