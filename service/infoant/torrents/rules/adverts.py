"""Picks out the files that only advertise, or that a system left behind."""

from collections.abc import Callable, Sequence

from infoant.torrents.rules.model import Advert, File
from infoant.torrents.rules.sites import Sites


class Adverts:
    """Applies the rules of the `advertising` section to a torrent's files."""

    def __init__(self, rules: Sequence[Advert], sites: Sites) -> None:
        self._rules = rules
        self._sites = sites

    def among(
        self,
        files: list[File],
        total_size: int,
        category_of: Callable[[list[File]], str],
        *,
        complete: bool,
        has_sites: bool,
    ) -> dict[File, Advert]:
        """Returns the files that are adverts, each with the rule that says so.

        A rule that would remove every remaining file is skipped: those files are the content.
        Unless `files` is `complete`, rules that compare a file with the whole torrent are skipped.
        Unless `has_sites` is set, so are those that need a site's name.
        """
        adverts: dict[File, Advert] = {}
        extensions = {file.extension for file in files}
        for rule in self._rules if files[1:] else ():
            if rule.beside_site and not has_sites:
                continue
            if rule.extensions and rule.extensions.isdisjoint(extensions):
                continue
            if rule.lapses_beside & extensions or (rule.needs_all_files and not complete):
                continue
            picked = [file for file in self._likely(rule, files) if self._picks(rule, file)]
            if not picked or (rule.only_in and category_of(files) not in rule.only_in):
                continue
            few = len(picked) <= min(rule.max_files, len(files) - 1)
            if few and sum(file.size for file in picked) <= rule.max_share * total_size:
                adverts |= dict.fromkeys(picked, rule)
                files = [file for file in files if file not in adverts]
        return adverts

    def _likely(self, rule: Advert, files: list[File]) -> list[File]:
        """Returns the files that pass a rule's cheap tests: size, extension and path."""
        # These are read once, since a torrent may have many thousands of files.
        max_size = rule.max_size
        extensions = rule.extensions
        search = rule.path and rule.path.search
        return [
            file
            for file in files
            if file.size <= max_size
            and (not extensions or file.extension in extensions)
            and (not search or search(file.path))
        ]

    def _picks(self, rule: Advert, file: File) -> bool:
        """Returns whether a file passes a rule's tests of its name."""
        name = file.path.rpartition("/")[2]
        stem = name.rpartition(".")[0] or name
        if rule.name and not rule.name.search(stem):
            return False
        if rule.except_name and rule.except_name.search(stem):
            return False
        if rule.beside_site:
            rest = self._sites.beside_domain(stem)
            return rest is not None and bool(rule.beside_site.search(rest))
        return True
