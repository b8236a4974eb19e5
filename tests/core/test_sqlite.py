import pytest

from infoant.core.sql.database import Database
from infoant.core.sql.sqlite import sqlite_engine

IN_FILES, IN_MEMORY = 0, 2


def temp_store(connection):
    return connection.exec_driver_sql("PRAGMA temp_store").scalar()


def test_only_a_batch_keeps_its_temporary_data_in_memory_even_if_it_fails(tmp_path):
    database = Database(sqlite_engine(tmp_path / "file"))
    with database.write(is_batch=True) as connection:
        assert temp_store(connection) == IN_MEMORY
    with pytest.raises(ZeroDivisionError), database.write(is_batch=True):
        raise ZeroDivisionError
    for transaction in (database.read(), database.write()):
        with transaction as connection:
            assert temp_store(connection) == IN_FILES
    database.engine.dispose()
