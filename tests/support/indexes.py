"""Databases with the tables and columns that magnetico and bitmagnet keep their torrents in."""

import sqlite3
from contextlib import closing

import sqlalchemy as sa

FOUND_AT = 1588176060  # 2020-04-29 16:01 UTC


def _magnetico_tables(binary, schema=""):
    return [
        f"CREATE TABLE {schema}torrents (id INTEGER PRIMARY KEY, info_hash {binary} UNIQUE, "
        "name TEXT, total_size BIGINT, discovered_on INTEGER)",
        f"CREATE TABLE {schema}files (id INTEGER PRIMARY KEY, torrent_id INTEGER, size BIGINT, "
        "path TEXT)",
    ]


def _magnetico_rows(torrents):
    rows, files = [], []
    for number, (infohash, name, listed) in enumerate(torrents, 1):
        total = sum(size for _, size in listed)
        rows.append((number, bytes.fromhex(infohash), name, total, FOUND_AT))
        files += [(len(files) + at, number, size, path) for at, (path, size) in enumerate(listed)]
    return rows, files


def magnetico_file(path, torrents):
    """`torrents` are hashes, each with a name and a list of paths and sizes."""
    rows, files = _magnetico_rows(torrents)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        for statement in _magnetico_tables("BLOB"):
            db.execute(statement)
        db.executemany("INSERT INTO torrents VALUES (?, ?, CAST(? AS TEXT), ?, ?)", rows)
        db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", files)
    return path


def magnetico_on_postgresql(db, torrents):
    rows, files = _magnetico_rows(torrents)
    db.run("CREATE SCHEMA magneticod", *_magnetico_tables("bytea", "magneticod."))
    with db.connect() as connection:
        insert = connection.exec_driver_sql
        insert("INSERT INTO magneticod.torrents VALUES (%s, %s, %s, %s, %s)", rows)
        insert("INSERT INTO magneticod.files VALUES (%s, %s, %s, %s)", files)
        connection.commit()


def bitmagnet(db, torrents, seeders):
    """It lists no file for a torrent that has only one, nor for one that it has imported."""
    times = "created_at timestamptz, updated_at timestamptz"
    db.run(
        """CREATE TYPE "FilesStatus" AS ENUM ('no_info', 'single', 'multi', 'over_threshold')""",
        "CREATE TABLE torrents (info_hash bytea PRIMARY KEY, name text, size bigint, "
        f'private boolean, {times}, files_status "FilesStatus", files_count integer, tsv tsvector)',
        "CREATE TABLE torrent_files (info_hash bytea, index integer, path text, size bigint)",
        "CREATE TABLE torrents_torrent_sources (source text, info_hash bytea, seeders integer, "
        f"leechers integer, published_at timestamptz, {times})",
    )
    at = f"to_timestamp({FOUND_AT})"
    statements = (
        f"INSERT INTO torrents VALUES (:hash, :name, :size, false, {at}, {at}, :status)",
        "INSERT INTO torrents_torrent_sources VALUES "
        f"('dht', :hash, :seeders, 1, '0001-01-01', {at}, {at}), "
        f"('other', :hash, NULL, NULL, NULL, {at}, {at})",
    )
    with db.connect() as connection:
        for infohash, name, files in torrents:
            status = ("no_info", "single", "multi")[min(len(files), 2)]
            values = {"hash": bytes.fromhex(infohash), "name": name, "status": status}
            values |= {"size": sum(size for _, size in files) or 10**9, "seeders": seeders}
            for statement in statements:
                connection.execute(sa.text(statement), values)
            for index, (path, size) in enumerate(files if files[1:] else ()):
                row = (values["hash"], index, path, size)
                connection.exec_driver_sql("INSERT INTO torrent_files VALUES (%s, %s, %s, %s)", row)
        connection.commit()
