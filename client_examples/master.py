"""A master: submits hashes with zeep, and prints the service's answer.

python master.py HASH... [--service URL] [--callback URL] [--db URL] [--token NAME:TOKEN]
"""

import argparse
import sys
import time
from urllib.parse import unquote, urlsplit

import requests
import zeep

ANSWERS = {0: "accepted", -1: "this caller is not a master", -2: "the database cannot be used"}


def main() -> int:
    parser = argparse.ArgumentParser(description="Submit a job to infoant.")
    parser.add_argument("hashes", nargs="+")
    parser.add_argument("--service", default="http://127.0.0.1:8710/soap")
    parser.add_argument("--callback", default="http://127.0.0.1:8711/callback")
    parser.add_argument("--db", default="catalogue", help="or TYPE://USER:PASSWORD@HOST:PORT/NAME")
    parser.add_argument("--session-id", type=int, default=time.time_ns() // 1_000_000)
    parser.add_argument("--token", metavar="NAME:TOKEN")
    options = parser.parse_args()

    session = requests.Session()
    if options.token:
        session.auth = options.token.partition(":")[::2]
    client = zeep.Client(f"{options.service}?wsdl", transport=zeep.Transport(session=session))

    database = urlsplit(options.db)
    answer = client.service.run(
        dbip=database.hostname or "",  # empty means the embedded catalogue of that name
        dbport=database.port or 0,
        dbname=database.path.lstrip("/"),
        dbuser=unquote(database.username or ""),
        dbpw=unquote(database.password or ""),
        dbType=database.scheme,
        infohashes=options.hashes,
        sessionId=options.session_id,
        timeout=300,
        callbackAddr=options.callback,
    )
    print(f"job {options.session_id}: {answer} ({ANSWERS[answer]})")
    return 1 if answer else 0


if __name__ == "__main__":
    sys.exit(main())
