"""Daily totals of sightings, by the asker's country and the torrent's category."""

from collections import Counter
from collections.abc import Mapping
from datetime import date

from sqlalchemy import Connection, bindparam, false, func, insert, select, update
from sqlalchemy.exc import DBAPIError

from infoant.catalogue.tables import demand

DemandKey = tuple[date, str, str]  # day, country, category

_KEY = demand.c["day", "country", "category"]
_ADD = (
    update(demand)
    .where(*(column == bindparam(f"of_{column.name}") for column in _KEY))
    .values(total=demand.c.total + bindparam("more"))
)


def try_demand(connection: Connection) -> None:
    """Changes nothing, but fails on a master's own table, and without the right to write."""
    connection.execute(insert(demand).from_select(demand.c.keys(), select(demand).where(false())))


def demand_by_country(connection: Connection, since: date) -> Counter[str]:
    """The totals since a day. They are empty if the table by this name is the master's own."""
    query = select(demand.c.country, func.sum(demand.c.total)).where(demand.c.day >= since)
    try:
        rows = connection.execute(query.group_by(demand.c.country)).all()
    except DBAPIError:
        return Counter()
    return Counter({country: int(total) for country, total in rows})


def add_demand(connection: Connection, totals: Mapping[DemandKey, int]) -> None:
    """Adds to the totals.

    If another job inserts one of the rows first, this fails on the key and is tried again.
    """
    if not totals:
        return
    days = sorted({day for day, _, _ in totals})
    of_those_days = select(*_KEY).where(demand.c.day.between(days[0], days[-1]))
    present = set(map(tuple, connection.execute(of_those_days)))
    old = []
    new = []
    for key, total in sorted(totals.items()):
        day, country, category = key
        if key in present:
            old.append(
                {"of_day": day, "of_country": country, "of_category": category, "more": total}
            )
        else:
            new.append({"day": day, "country": country, "category": category, "total": total})
    if old:
        connection.execute(_ADD, old)
    if new:
        connection.execute(insert(demand), new)
