"""A container's health check: exits with 0 if the service that the settings name is healthy."""

import http.client
import ssl
import sys
from contextlib import closing

from infoant.core.addresses import split_endpoint
from infoant.core.errors import InfoantError
from infoant.core.settings.loading import load_settings


def problem() -> str | None:
    """Why the service is not healthy, or None if it is."""
    try:
        settings = load_settings()
    except InfoantError as error:
        return str(error)
    host, port = split_endpoint(settings.bind)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    connection = http.client.HTTPConnection(host, port)
    if settings.tls_cert:  # which is for its public name, and not for this address
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, port, context=context)
    try:
        with closing(connection):
            connection.request("GET", "/healthz")
            reply = connection.getresponse()
            return None if reply.status == http.HTTPStatus.OK else reply.read().decode()
    except OSError as error:
        return f"cannot reach {settings.bind}: {error}"


if __name__ == "__main__":
    sys.exit(problem())
