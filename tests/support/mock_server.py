"""A scripted HTTP server on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

HANG, DROP = object(), object()


@contextmanager
def mock_server(respond, owner="vllm", is_stream=True, headers=None):
    """`respond(body)` gives a status and the pieces of the reply. HANG waits for the client to go; DROP cuts it off."""
    seen = SimpleNamespace(requests=[], hung_up=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            seen.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=None))
            self.reply(*((200, [json.dumps({"data": [{"id": "listed", "owned_by": owner}]})]) if owner else (404, [])))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            self.reply(*respond(body))

        def reply(self, status, pieces):
            self.send_response(status)
            if status == 200 and self.command == "POST" and is_stream:
                self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.send_header("Location", "/elsewhere")
            for header in (headers or {}).items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in pieces:
                    if piece is HANG:
                        self.rfile.read(1)
                        seen.hung_up.set()
                    if piece in (HANG, DROP):
                        return
                    data = piece.encode() if isinstance(piece, str) else piece
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield seen
        finally:
            server.shutdown()
