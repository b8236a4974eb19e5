"""A ledger in a file, with the parts that use it."""

import sqlalchemy as sa

from infoant.catalogue.target import Target
from infoant.jobs.ledger.frontier import Frontier
from infoant.jobs.ledger.jobs import Ledger, Submission
from infoant.jobs.ledger.leases import Leases
from infoant.jobs.ledger.recording import Recorder
from infoant.jobs.ledger.reports import Reports
from infoant.jobs.ledger.storage import open_ledger
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.work import NewItem, Result


class Store:
    def __init__(self, path):
        self.database, self.vault = open_ledger(path), Vault("key")
        self.ledger = Ledger(self.database, self.vault, max_queue=10**6)
        self.leases, self.reports = Leases(self.database), Reports(self.database, self.vault)
        self.recorder = Recorder(self.database, Frontier(), self.vault)

    def accept(self, count, session_id=1, callback="", master="", dbname="x", **options):
        items = [NewItem("lane", str(n)) for n in range(count)]
        self.ledger.accept(
            Submission(master, session_id, items, Target("embedded", dbname), 0, callback, options)
        )
        return self.reports.jobs(limit=1)[0].id

    def claim(self, job_id):
        claimed = self.leases.claim(job_id, "lane")
        return claimed and claimed[1]

    def record(self, lease, outcome, follow=()):
        results = [Result(item, outcome, follow=follow) for item in lease.open_items.values()]
        self.recorder.record({lease.number: lease}, results)

    def expire_leases(self):
        with self.database.write() as connection:
            connection.execute(sa.text("UPDATE chunk SET free_at = 0 WHERE owner IS NOT NULL"))
