"""A single sign-on provider that speaks just enough CAS for Synapse, and believes anyone."""

import secrets
import threading
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_FORM = """<!doctype html><title>Single sign-on</title><form action="/signed-in">
<input type="hidden" name="service" value="{service}">
<label>User name <input name="user"></label><button>Sign in</button></form>"""
_VERDICT = """<cas:serviceResponse xmlns:cas="http://www.yale.edu/tp/cas">
<cas:authenticationSuccess><cas:user>{user}</cas:user></cas:authenticationSuccess>
</cas:serviceResponse>"""


class _Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        match url.path:
            case "/login":
                self._answer(200, _FORM.format(service=escape(query["service"])))
            case "/signed-in":
                ticket = secrets.token_hex()
                self.server.users[ticket] = query["user"]
                self._answer(302, Location=f"{query['service']}&ticket={ticket}")
            case "/proxyValidate":
                user = self.server.users.pop(query["ticket"])
                self._answer(200, _VERDICT.format(user=escape(user)))
            case _:
                self._answer(404)

    def log_message(self, *_):
        pass

    def _answer(self, status, text="", **headers):
        body = text.encode()
        self.send_response(status)
        headers |= {"Content-Type": "text/html", "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def cas_provider():
    """Gives its URL. It runs in a thread, since it outlives each test's event loop."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Provider) as server:
        server.users = {}
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
