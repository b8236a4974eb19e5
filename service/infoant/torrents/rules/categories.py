"""Tells what kind of content holds most of a torrent's bytes."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence

from infoant.torrents.rules.model import File, RulesFile
from infoant.torrents.rules.releases import is_video_release

_EAST_ASIAN = re.compile(r"[^\x00-\u2fff]")
# To a pattern's \b, "_" and a Chinese character are as much part of a word as a Latin letter.
_WORD_BREAK = re.compile(r"_|(?<=[a-zA-Z])(?=[^\x00-\u2fff])|(?<=[^\x00-\u2fff])(?=\d*[a-zA-Z])")


def spaced(name: str) -> str:
    """Returns a name with a space wherever a pattern's `\\b` should find the end of a word."""
    return _WORD_BREAK.sub(" ", name) if _EAST_ASIAN.search(name) else name.replace("_", " ")


class Categories:
    """Classifies torrents by the extensions of their files."""

    def __init__(self, rules: RulesFile) -> None:
        self._by_extension: dict[str, str] = {
            extension: category
            for category, extensions in rules.categories.items()
            for extension in extensions
        }
        self._program_data = frozenset(rules.program_data)
        self._min_sizes = rules.min_sizes
        self._archives = rules.archives
        patterns = "|".join(map(fnmatch.translate, rules.archives.extensions))
        self._is_archive = re.compile(patterns or "(?!)").match

    def of(self, name: str, files: Sequence[File]) -> str:
        """Returns the category that holds most of the bytes."""
        weights = self.weights(name, files)
        return max(weights, key=weights.__getitem__, default="other")

    def of_name(self, name: str, as_file: File) -> str:
        """Returns the category of a torrent whose files are not known, which may be one file."""
        category = self.of(name, [as_file])
        return category if category != "other" else self.named_as(name) or category

    def weights(self, name: str, files: Sequence[File]) -> dict[str, int]:
        """Returns the bytes in each category. An empty file counts as one byte."""
        by_extension: defaultdict[str, int] = defaultdict(int)
        for _, _, size, extension in files:
            is_too_small = size < self._min_sizes.get(extension, 0)
            by_extension["" if is_too_small else extension] += size or 1
        has_program = any(self._by_extension.get(each) == "program" for each in by_extension)

        weights: defaultdict[str, int] = defaultdict(int)
        in_archives = None
        for extension, weight in by_extension.items():
            category = self._by_extension.get(extension)
            if category:
                weights[category] += weight
            elif has_program and extension in self._program_data:
                weights["program"] += weight
            elif self._is_archive(extension):
                in_archives = in_archives or self._in_archives(name, files, has_program=has_program)
                weights[in_archives] += weight
            else:
                weights["other"] += weight
        return weights

    def named_as(self, *names: str) -> str | None:
        """Returns the category that the names show, or None. The first name counts most."""
        for text in map(spaced, names):
            for release in self._archives.releases:
                if release.pattern.search(text):
                    return release.category
        for release in self._archives.releases:
            if release.or_parsed and any(map(is_video_release, names)):
                return release.category
        return None

    def _in_archives(self, name: str, files: Sequence[File], *, has_program: bool) -> str:
        """Returns what the archives hold, by the names of the torrent and of the largest one."""
        largest = max(
            (file for file in files if self._is_archive(file.extension)), key=lambda file: file.size
        )
        is_program = has_program or largest.extension in self._archives.disc_images
        otherwise = "program" if is_program else self._archives.otherwise
        return self.named_as(name, largest.path) or otherwise
