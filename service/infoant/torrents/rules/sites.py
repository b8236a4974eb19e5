"""Takes the names of web sites out of names and paths."""

import re
from collections.abc import Collection, Iterable
from functools import reduce

from infoant.search.spelling import has_unspaced
from infoant.torrents.rules.model import SiteNames, extension_of
from infoant.torrents.rules.releases import has_video_tag

_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_START, _END = r"(?<![a-z0-9])", r"(?![a-z0-9])"
_SEPARATORS = " \t\u3000\xa0._-–—@+~|:：,，·"
_HAN = "[\u4e00-\u9fff]"
_SLOGAN_LENGTH = "{0,60}"
_FLAGS = re.IGNORECASE | re.ASCII
_AFTER_DOT = re.compile(r"\.([A-Za-z0-9]*)")
_ONLY_AN_EXTENSION = re.compile(r"(\.[a-z0-9]{1,8})?", re.IGNORECASE)


class Sites:
    """Finds and removes site names, by the `site_names` section of the rules."""

    def __init__(self, rules: SiteNames, extensions: Collection[str]) -> None:
        self._extensions = extensions
        marked = _marked_domain(rules)
        bare = _bare_domain(rules)
        domain = rf"{marked}|{bare}(?!\.[a-z0-9])"  # not the middle of a dotted title
        bracketed = [_within(pair, domain) for pair in rules.brackets]
        bracketed += [_within(pair, marked) for pair in rules.title_brackets]
        joined = rf"{bare}(?=@)|(?<=@){bare}|(?<={_HAN})(?-i:(?![A-Z])){bare}"
        self._site = re.compile("|".join([*bracketed, marked, joined]), _FLAGS)
        self._domain = re.compile(domain, _FLAGS)
        self._bracketed = re.compile("|".join(bracketed) or "(?!)", _FLAGS)
        words = rf"(?:[a-z]+\.)+{_any_of(rules.word_endings)}"
        self._title = re.compile(rf"(?!\W?(?:{marked}))\W?{words}\W?", _FLAGS)
        self._slogan = rules.slogan
        endings = [*rules.endings, *rules.doubtful_endings]
        self._ending_words = {word for each in endings for word in _AFTER_DOT.findall(f".{each}")}

    def may_be_in(self, text: str) -> bool:
        """Returns False if the text surely has no site name.

        This quick test spares most names the full search.
        """
        if "://" in text or "ww" in text.lower():  # After "www" or "ww2", any ending will do.
            return True
        return not self._ending_words.isdisjoint(map(str.lower, _AFTER_DOT.findall(text)))

    def clean_name(self, name: str) -> str:
        """Returns the name without site names, or unchanged if nothing else would be left."""
        return self._without_sites(name) or name

    def clean_path(self, path: str) -> str:
        """Returns the path without site names.

        A folder that is named only for a site is dropped.
        """
        if not self.may_be_in(path):
            return path
        if "://" in path:  # a URL's slashes do not separate folders
            path = self.clean_name(path)
        *folders, name = path.split("/")
        kept = [clean for folder in folders if (clean := self._without_sites(folder)) or not folder]
        return "/".join([*kept, self.clean_name(name)])

    def beside_domain(self, name: str) -> str | None:
        """Returns the name without its domains, or None if it has no domain."""
        rest, count = self._domain.subn(" ", name) if self.may_be_in(name) else (name, 0)
        return rest if count else None

    def _without_sites(self, name: str) -> str:
        """Returns the name without site names, or "" if at most an extension is left."""
        if not self.may_be_in(name):
            return name
        name = self._bracketed.sub(self._keep_other_words, name)
        cut = name.rindex(".") if extension_of(name) in self._extensions else len(name)
        first, *others = self._split_at_sites(name[:cut])
        if not others:
            return name
        before = "".join([first, *others[:-1]]).strip(_SEPARATORS)
        if not before and _ONLY_AN_EXTENSION.fullmatch(others[-1] + name[cut:]):
            return ""
        for piece in others:
            first = _join(first, piece)
        return first and first + name[cut:]

    def _split_at_sites(self, name: str) -> list[str]:
        """Returns the pieces of a name before, between and after its site names."""
        pieces = []
        start = 0
        for match in self._site.finditer(name):
            if not self._is_english_title(match):
                pieces.append(name[start : match.start()])
                start = match.end()
        return [*pieces, name[start:]]

    def _is_english_title(self, match: re.Match[str]) -> bool:
        """Returns whether what looks like a domain is as likely to translate a title beside it."""
        around = match.string[max(match.start() - 1, 0) : match.end() + 1]
        is_words = "@" not in around and self._title.fullmatch(match[0])
        return bool(is_words) and has_unspaced(match.string)

    def _keep_other_words(self, match: re.Match[str]) -> str:
        """Returns a bracketed text without its domain, if it has other words worth keeping.

        Brackets that hold only a site and its slogan stay as they are, to be removed whole later.
        """
        whole = match[0]
        words = reduce(_join, self._domain.split(whole[1:-1])).strip(_SEPARATORS + "/")
        if self._slogan and words.isascii() and has_video_tag(words):
            words = " ".join(each for each in words.split() if not self._slogan.search(each))
        is_slogan = "@" in whole or not self._slogan or self._slogan.search(words)
        if is_slogan or not any(map(str.isalnum, words)):
            return whole
        return whole[0] + words + whole[-1]


def _within(brackets: str, domain: str) -> str:
    """Returns a pattern for a domain and a few words beside it, within a pair of brackets."""
    left, right = map(re.escape, brackets)
    slogan = rf"[^{left}{right}]{_SLOGAN_LENGTH}"
    return rf"{left}{slogan}?(?:{domain}){slogan}{right}"


def _marked_domain(rules: SiteNames) -> str:
    """Returns a pattern for domains that follow a prefix such as "www." or a URL's scheme."""
    sure = _any_of(rules.endings)
    doubtful = _any_of(rules.doubtful_endings)
    # It may run on into a dotted title, so it stops at its first ending, unless another follows.
    short = rf"{_LABEL}\.(?:{sure}|{doubtful})"
    long = rf"(?:{_LABEL}\.){{2,3}}?(?:{sure}|(?-i:{doubtful}))"
    domain = rf"(?:{short}|{long})(?-i:\.{sure})?{_END}"
    prefixed = rf"{_START}{_any_of(rules.prefixes)}\d?\.{domain}"
    with_any_ending = (
        rf"{_START}(?-i:w{{2,4}}\d?[.,]){_LABEL}\.(?-i:[a-z]{{2,12}}(?!\.[a-z])){_END}"
    )
    # Some programs turn dots into spaces. Then a known ending, or a dash, must show where it ends.
    spaced = rf"{_START}(?-i:www\d?) {_LABEL} (?-i:{sure}{_END}|[a-z]{{2,12}}(?= *(?:[-–\])]|$)))"
    url = rf"(?:https?|ftp)://(?:{domain}|[a-z0-9.-]{{1,253}})(?::\d+)?(?:/[\w!#-'*-;=?~]*)?"
    return f"{url}|{prefixed}|{with_any_ending}|{spaced}"


def _bare_domain(rules: SiteNames) -> str:
    """Returns a pattern for domains without a prefix.

    Letter case tells them from the words of a title.
    """
    sure = _any_of(rules.endings)
    doubtful = _any_of(rules.doubtful_endings)
    subdomains = r"(?-i:[a-z][a-z0-9-]{0,62}\.){0,2}"
    forms = (
        rf"{subdomains}{_LABEL}\.(?-i:{sure})",
        rf"(?<!\.){subdomains}[a-z0-9][a-z0-9-]{{2,62}}\.(?-i:{doubtful})",
        rf"(?<!\.)(?-i:(?=\d*[A-Z])[A-Z0-9-]{{3,63}}\.(?:{sure.upper()}|{doubtful.upper()}))",
        rf"(?<!\.){_LABEL}\.(?!(?-i:NET)){sure}",  # but "Json.NET" is a library
    )
    not_kept = "".join(rf"(?<!{_START}{re.escape(name)})" for name in rules.keep)
    return rf"{_START}(?:{'|'.join(forms)}){_END}{not_kept}"


def _join(before: str, after: str) -> str:
    """Joins the texts around a removed site name, with one of the separators that stood there."""
    left = before.rstrip(_SEPARATORS)
    right = after.lstrip(_SEPARATORS)
    if not (left and right):
        return left or right
    trailing, leading = (
        each.replace("@", "") for each in (before[len(left) :], after[: -len(right)])
    )
    separator = leading if leading.startswith(".") else trailing or leading
    if not separator and left[-1].isalnum() and right[0].isalnum():
        separator = " "
    return left + separator + right


def _any_of(names: Iterable[str]) -> str:
    """Returns a pattern for any of the names, or for nothing if there are none.

    The longest come first, so that "com.cn" wins over "com".
    """
    return f"(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True))) or '(?!)'})"
