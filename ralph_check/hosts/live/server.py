"""The HTTP side of a scripted model."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ralph_check.system.documents import JsonObject


def event_stream(events: Iterable[JsonObject]) -> str:
    """The body of a streamed response."""
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


@contextlib.contextmanager
def serving(respond: Callable[[str, JsonObject], tuple[int, str]]) -> Iterator[str]:
    """Serve POSTs on 127.0.0.1 and yield the URL. `respond` maps a path and a body to a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            status, body = respond(self.path.partition("?")[0], request)
            is_stream = body.startswith(("event:", "data:"))
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
                self.send_header("content-length", str(len(body.encode())))
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def server_bind(self) -> None:
            # The default looks up this host's name, which waits on a network that is not there.
            self.socket.bind(self.server_address)

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        finally:
            server.shutdown()
