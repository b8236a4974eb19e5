"""Tells what kind of content holds most of a torrent's bytes."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence

from infoant.torrents.rules.model import File, RulesFile
from infoant.torrents.rules.releases import is_video_release

# To a pattern's \b, "_" and a Chinese character are as much part of a word as a Latin letter.
_WORD_BREAK = re.compile(r"_|(?<=[a-zA-Z])(?=[^\x00-\u2fff])|(?<=[^\x00-\u2fff])(?=\d*[a-zA-Z])")


class Categories:
    """Classifies torrents by the extensions of their files."""

    def __init__(self, rules: RulesFile) -> None:
        self._by_extension: dict[str, str] = {
            extension: category
            for category, extensions in rules.categories.items()
            for extension in extensions
        }
        self._program_data = frozenset(rules.program_data)
        self._archives = rules.archives
        patterns = "|".join(map(fnmatch.translate, rules.archives.extensions))
        self._is_archive = re.compile(patterns or "(?!)").match

    def of(self, name: str, files: Sequence[File]) -> str:
        """Returns the category that holds most of the bytes."""
        if len(files) == 1 and (only := self._by_extension.get(files[0].extension)):
            return only
        by_extension: defaultdict[str, int] = defaultdict(int)
        for file in files:
            by_extension[file.extension] += file.size + 1  # so that empty files count too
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
                in_archives = in_archives or self._in_archives(name, files)
                weights[in_archives] += weight
            else:
                weights["other"] += weight
        return max(weights, key=weights.__getitem__, default="other")

    def _in_archives(self, name: str, files: Sequence[File]) -> str:
        """Guesses what the archives hold, from the names of the torrent and the largest one."""
        largest = max(
            (file for file in files if self._is_archive(file.extension)), key=lambda file: file.size
        )
        for text in (name, largest.path):
            spaced = _WORD_BREAK.sub(" ", text)
            for release in self._archives.releases:
                if release.pattern.search(spaced):
                    return release.category
        for release in self._archives.releases:
            if release.or_parsed and any(map(is_video_release, (name, largest.path))):
                return release.category
        return self._archives.otherwise
