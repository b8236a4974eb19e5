"""A callback receiver on the standard library alone: prints how each job ended.

python receiver.py [PORT]
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

REPLY = b"""<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
<soap:Body><callbackResponse xmlns="urn:infoant:callback:1"/></soap:Body>
</soap:Envelope>"""

handled: set[str] = set()


def handle(call: ElementTree.Element) -> None:
    # Delivery is at least once. jobId is the same in a repeat, and new for a new job.
    job_id = call.findtext("{*}jobId")
    if job_id in handled:
        return
    session_id, status = call.findtext("{*}sessionId"), call.findtext("{*}status")
    print(f"job {session_id}: status {status}", call.findtext("{*}message", ""), flush=True)
    for failure in call.iterfind("{*}failures"):
        print("   ", *(field.text for field in failure), flush=True)
    if job_id:
        handled.add(job_id)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        envelope = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        for call in envelope.iterfind("{*}Body/{*}callback"):
            handle(call)
        # Only now: once the service has a 2xx, it will not call again.
        self.send_response(200)
        self.send_header("Content-Type", "text/xml; charset=utf-8")
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8711
    with ThreadingHTTPServer(("127.0.0.1", port), Receiver) as server:
        print(f"Waiting at http://127.0.0.1:{server.server_port}/callback", flush=True)
        server.serve_forever()
