"""The categories, languages and labels that the rules give to torrents, and a search filters by."""

import re
from typing import Literal, get_args

Category = Literal["movie", "music", "picture", "book", "program", "other"]
Subcategory = Literal["ebook", "comic", "audiobook", "mp3", "lossless"]
Language = Literal["zh", "ja", "ko", "en", "other"]
CATEGORIES: tuple[str, ...] = get_args(Category)
SUBCATEGORIES: tuple[str, ...] = get_args(Subcategory)
LANGUAGES: tuple[str, ...] = get_args(Language)

SUSPICIOUS = "suspicious"
ADULT = "adult"

_LABEL = re.compile(r"[a-z0-9][a-z0-9_-]{0,29}")


def label_name(text: str) -> str:
    """Returns a label's name in lower case. Raises ValueError if no label can have it."""
    name = text.strip().lower()
    if not _LABEL.fullmatch(name):
        raise ValueError("is not a label's name: up to 30 of a to z, digits, - and _")
    return name
