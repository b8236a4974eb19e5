from datetime import date, datetime

import pytest
import sqlalchemy as sa

from infoant.core.sql.bulk import insert_rows
from infoant.core.sql.sqlite import sqlite_engine

TABLE = sa.Table(
    "sample",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("flag", sa.Boolean),
    sa.Column("moment", sa.DateTime),
    sa.Column("day", sa.Date),
)
COLUMNS = ("text", "flag", "moment", "day")


@pytest.mark.parametrize("count", [0, 1, 2, 3, 512, 513, 1024, 1025, 2500])
def test_sqlite_stores_rows_in_order_and_as_sqlalchemy_would(tmp_path, count):
    kinds = [
        (True, datetime(2020, 1, 2, 3, 4, 5), date(2020, 1, 2)),
        (False, datetime(999, 1, 2, 3, 4, 5, 6000), None),
        (None, None, None),
    ]
    rows = [(f"{count - n} '?\" 😀", *kinds[n % 3]) for n in range(count)]
    as_stored = sa.text("SELECT * FROM sample ORDER BY id")
    engine = sqlite_engine(tmp_path / "file")
    with engine.begin() as connection:
        TABLE.create(connection)
        insert_rows(connection, TABLE, COLUMNS, rows)
        ours = connection.execute(as_stored).all()
        connection.execute(sa.delete(TABLE))
        for row in rows:
            connection.execute(sa.insert(TABLE), dict(zip(COLUMNS, row, strict=True)))
        assert ours == connection.execute(as_stored).all()
    engine.dispose()


def test_a_row_of_the_wrong_width_cannot_shift_the_others(tmp_path):
    engine = sqlite_engine(tmp_path / "file")
    with engine.begin() as connection, pytest.raises(ValueError, match="needs 2 values"):
        insert_rows(connection, TABLE, ("text", "flag"), [("a",), ("b", "c", True)])
    engine.dispose()
