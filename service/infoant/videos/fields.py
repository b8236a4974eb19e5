"""The fields that a video job can fill: our own, and those that the profiles add."""

from collections import defaultdict

from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.profiles.fields import FieldType
from infoant.profiles.loading import Profiles, ProfilesByMaster
from infoant.videos.table import FIELD_KINDS
from infoant.videos.values import ValueKind

_VALUE_KINDS: dict[FieldType | None, ValueKind] = {
    None: ValueKind.TEXT,
    "text": ValueKind.TEXT,
    "url": ValueKind.URL,
    "int": ValueKind.INTEGER,
    "duration": ValueKind.INTEGER,
    "float": ValueKind.NUMBER,
    "date": ValueKind.DATE,
    "datetime": ValueKind.DATE,
}


def profile_fields(profiles: Profiles) -> dict[str, set[ValueKind]]:
    """Returns the kinds of value that each field of the video profiles may hold."""
    kinds = defaultdict(set)
    versions = [
        each for profile in profiles.all() if not profile.record for each in profile.versions
    ]
    for version in versions:
        for name, field in version.fields.items():
            kinds[name].add(ValueKind.LIST if field.many else _VALUE_KINDS[field.type])
    return kinds


def require_known_fields(settings: Settings, profiles: ProfilesByMaster) -> None:
    """Raises BadSetting if a [video] maps an unknown field, which would silently stay empty."""
    headings = {"": "[video] (INFOANT_VIDEO)"}
    headings |= {name: f"[master.{name}.video]" for name in settings.master}
    for master, heading in headings.items():
        mapping = settings.for_master(master).video
        of_profiles = profile_fields(profiles.of(master)).keys() - FIELD_KINDS.keys()
        known = [*FIELD_KINDS, *sorted(of_profiles)]
        for field in (mapping and mapping.columns) or ():
            if field not in known:
                problem = f"{field} is no field of ours or of a profile: {', '.join(known)}"
                raise BadSetting(heading, f"columns: {problem}")
