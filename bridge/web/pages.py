"""The HTML of the link page. It has no script, and loads nothing from anywhere."""

from html import escape

from aiohttp import web

from bridge.texts import Phrase

_STYLE = """
:root { color-scheme: light dark; font: 1.0625rem/1.5 system-ui, sans-serif; }
body { max-width: 30rem; margin: 0 auto; padding: 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; }
form { margin-top: 1.25rem; }
.button + form { padding-top: 1rem; border-top: 1px solid #8888; }
label { font-weight: 600; }
#hint { margin: 0; font-size: .9375rem; }
input, button, .button { display: block; box-sizing: border-box; width: 100%; margin: .5rem 0;
  padding: .75rem; border-radius: .5rem; font: inherit; }
input { border: 1px solid #888; }
button, .button { border: 0; background: #0b6b53; color: #fff; font-weight: 600;
  text-align: center; text-decoration: none; cursor: pointer; }
.note, .problem { padding: .75rem 1rem; border-left: .25rem solid #c80; background: #c802; }
.problem { border-color: #d33; background: #d332; }
"""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",  # The address is the secret.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Page:
    def __init__(self, title: Phrase, language: str = "en") -> None:
        self._title, self._language = title, language
        self._blocks: list[str] = []
        self._status = 200

    def text(self, phrase: Phrase, style: str = "") -> "Page":
        return self._add(f'<p class="{style}">{phrase.html(self._language)}</p>')

    def problem(self, phrase: Phrase | None, status: int = 400) -> "Page":
        if phrase is None:
            return self
        self._status = status
        return self._add(f'<p class="problem" role="alert">{phrase.html(self._language)}</p>')

    def button(self, phrase: Phrase, url: str) -> "Page":
        return self._add(
            f'<a class="button" href="{escape(url)}">{phrase.html(self._language)}</a>'
        )

    def secret_form(
        self, name: str, label: Phrase, hint: Phrase, submit: Phrase, autocomplete: str
    ) -> "Page":
        """The hint says what becomes of the secret, so it comes before the field."""
        return self._add(
            f'<form method="post"><label for="{name}">{label.html(self._language)}</label>'
            f'<p id="hint">{hint.html(self._language)}</p>'
            f'<input id="{name}" name="{name}" type="password" autocomplete="{autocomplete}" '
            f'aria-describedby="hint" required><button>{submit.html(self._language)}</button>'
            "</form>"
        )

    def response(self) -> web.Response:
        title = self._title.html(self._language)
        document = (
            f'<!doctype html><html lang="{self._language}"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{title}</title><style>{_STYLE}</style>"
            f"<main><h1>{title}</h1>{''.join(self._blocks)}</main></html>"
        )
        return web.Response(
            status=self._status, text=document, content_type="text/html", headers=_HEADERS
        )

    def _add(self, block: str) -> "Page":
        self._blocks.append(block)
        return self


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers=_HEADERS | {"Location": location})
