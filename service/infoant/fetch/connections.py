"""urllib3's pools and connections, kept to an address guard and a deadline."""

import http.client
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.util.connection import create_connection

from infoant.fetch.replies import Reply, current_bounds

_Plain = http.client.HTTPConnection


class _Connection(HTTPConnection):
    response_class = Reply

    def _new_conn(self) -> socket.socket:
        bounds = current_bounds.get()
        # A proxy is the operator's own choice; the client has checked what lies behind it.
        *others, last = [self.host] if self.proxy else bounds.guard.resolve(self.host)
        for address in others:
            try:  # with half the time, so that a silent address leaves some for the next
                return self._connect_to(address, bounds.seconds_left() / 2)
            except OSError:
                continue
        return self._connect_to(last, bounds.seconds_left())

    def _connect_to(self, address: str, seconds: float) -> socket.socket:
        return create_connection((address, self.port), seconds, socket_options=self.socket_options)

    def _tunnel(self) -> None:
        super()._tunnel()
        # The proxy's answer was read in slices; the TLS handshake that follows cannot be.
        self.sock.settimeout(current_bounds.get().seconds_left())


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class Pool(HTTPConnectionPool):
    ConnectionCls = _Connection

    @contextmanager
    def exchange(
        self, target: str, headers: Mapping[str, str], body: bytes | None
    ) -> Iterator[Reply]:
        """GETs, or POSTs `body`. This is `urlopen` without what it does for retries, redirects and
        decoding, at half the cost. The connection is used again if the reply is read to its end.
        """
        connection, reply = cast(Any, self._get_conn()), None
        try:
            if connection.is_closed:
                self._prepare_proxy(connection)  # for HTTPS, this makes the tunnel
            if connection.is_closed:
                connection.connect()
            _Plain.putrequest(
                connection, "GET" if body is None else "POST", target, skip_accept_encoding=True
            )
            for name, value in headers.items():
                _Plain.putheader(connection, name, value)
            if body is not None:
                _Plain.putheader(connection, "Content-Length", str(len(body)))
                connection.sock.settimeout(current_bounds.get().seconds_left())
            connection.endheaders(body)
            yield (reply := cast(Reply, _Plain.getresponse(connection)))
        except BaseException:
            connection.close()
            raise
        finally:
            if reply and not reply.isclosed():
                reply.close()
                connection.close()
            self._put_conn(connection)


class _SecurePool(Pool, HTTPSConnectionPool):
    ConnectionCls = _SecureConnection

    def _prepare_proxy(self, connection: Any) -> None:
        # A pool that leads to the proxy itself, for plain HTTP, makes no tunnel.
        if self.proxy and (self.host, self.port) != (self.proxy.host, self.proxy.port):
            super()._prepare_proxy(connection)


POOL_CLASSES = {"http": Pool, "https": _SecurePool}
