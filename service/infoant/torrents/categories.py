"""The categories and languages that the rules give to torrents, and that a search filters by."""

from typing import Literal, get_args

Category = Literal["movie", "music", "picture", "book", "program", "other"]
Language = Literal["zh", "ja", "ko", "en", "other"]
CATEGORIES: tuple[str, ...] = get_args(Category)
LANGUAGES: tuple[str, ...] = get_args(Language)
