"""Seals the addresses that earlier releases left in the ledger as plain text."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, Table, select, update

from infoant.catalogue.target import Target
from infoant.core.masking.addresses import MASK, masked, origin_of, without_echo
from infoant.core.masking.records import RecordMask, secrets_in_addresses
from infoant.core.sql.database import Database
from infoant.core.sql.sqlite import erase_free_space
from infoant.jobs.ledger.tables import chunk, job, outbox, schedule, source
from infoant.jobs.ledger.vault import Vault, WrongKey
from infoant.jobs.work import NewItem

_JOBS_AT_ONCE = 100
_START_CHUNKS = 60  # a job's 1,000 start addresses lie in its first chunks


def seal_old_jobs(database: Database, vault: Vault) -> None:
    """Does nothing once it has run to its end. Several processes may call it together."""
    unsealed = select(job).where(~job.c.is_sealed).order_by(job.c.id).limit(_JOBS_AT_ONCE)
    with database.read() as connection:
        if not connection.execute(unsealed).first():
            return
    has_more = True
    while has_more:
        with database.write(exclusive=True) as connection:
            rows = connection.execute(unsealed).all()
            for row in rows:
                _seal_job(connection, vault, row)
            has_more = len(rows) == _JOBS_AT_ONCE
    with database.write() as connection:
        _mask_columns(connection, schedule, "result", "error")
        _mask_columns(connection, source, "fault")
    if database.is_sqlite:
        erase_free_space(database.engine)


def start_secrets(database: Database, vault: Vault, target: Target) -> set[str]:
    """The tokens in the start addresses of all the site crawls into `target` that are on record."""
    secrets: set[str] = set()
    with database.read() as connection:
        crawls = select(job.c.id, job.c.database).where(job.c.lane.in_(["pages", "downloads"]))
        for job_id, place in connection.execute(crawls).all():
            if str(Target(**place)) == str(target):
                secrets.update(_secrets_of(connection, vault, job_id))
    return secrets


def _seal_job(connection: Connection, vault: Vault, row: Row[Any]) -> None:
    """Seals one job's addresses, and masks the keys in its reasons and errors."""
    secrets = sorted(_secrets_of(connection, vault, row.id))
    mask = RecordMask(secrets)

    def shown(value: Any) -> Any:
        return _map_texts(value, lambda text: masked(mask.text(text)))

    ours = chunk.c.job_id == row.id
    for old in connection.execute(select(chunk).where(ours)).mappings().all():
        new = _sealed_items(vault, old["items"], old["payloads"]) | {
            "reasons": shown(old["reasons"])
        }
        if any(old[name] != value for name, value in new.items()):
            connection.execute(update(chunk).where(ours, chunk.c.number == old["number"]), new)
    changes = {
        "is_sealed": True,
        "options": vault.seal_options(row.options | {"secrets": secrets}),
        "callback_url": origin_of(row.callback_url),
        "callback_sealed": row.callback_sealed or vault.seal(row.callback_url),
        "progress": shown(row.progress),
        "cut_reason": shown(row.cut_reason),
    }
    connection.execute(update(job).where(job.c.id == row.id), changes)
    its_callback = outbox.c.job_id == row.id
    for errors in connection.execute(
        select(*outbox.c["last_error", "log"]).where(its_callback)
    ).all():
        last_error, log = _map_texts(
            list(errors), lambda text: without_echo(text, row.callback_url)
        )
        connection.execute(
            update(outbox).where(its_callback), {"last_error": last_error, "log": log}
        )


def _sealed_items(vault: Vault, texts: list[str], payloads: dict[str, Any]) -> dict[str, Any]:
    """A chunk's columns `items` and `payloads`, with every address sealed."""
    items = [
        vault.seal_item(NewItem("", text, payloads.get(str(at)))) for at, text in enumerate(texts)
    ]
    # What was sealed before still shows its path.
    shown = [
        f"{origin_of(item.text)}/{MASK}" if "://" in item.text else item.text for item in items
    ]
    sealed = {str(at): item.payload for at, item in enumerate(items) if item.payload is not None}
    return {"items": shown, "payloads": sealed}


def _secrets_of(connection: Connection, vault: Vault, job_id: int) -> set[str]:
    return secrets_in_addresses(_start_addresses(connection, vault, job_id))


def _start_addresses(connection: Connection, vault: Vault, job_id: int) -> Iterator[str]:
    """Yields a site crawl's start addresses.

    A page's payload is its depth, the redirects that led to it, and its role if it has one.
    """
    first = (chunk.c.job_id == job_id) & chunk.c.pages & (chunk.c.number < _START_CHUNKS)
    for texts, payloads in connection.execute(
        select(*chunk.c["items", "payloads"]).where(first)
    ).all():
        for at, stored in enumerate(texts):
            with suppress(WrongKey):
                text, (depth, redirected_from, *role) = vault.unseal_item(stored, payloads[str(at)])
                if depth == 0 and not redirected_from and not any(role[:1]):
                    yield text


def _mask_columns(connection: Connection, table: Table, *names: str) -> None:
    for row in connection.execute(select(table)).mappings().all():
        changes = {name: masked(row[name]) for name in names}
        connection.execute(update(table).where(table.c.name == row["name"]), changes)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Changes every text in a JSON value, the keys too."""
    if isinstance(value, dict):
        return {change(name): _map_texts(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
