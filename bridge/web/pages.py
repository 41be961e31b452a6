"""The HTML of the link page. It has no script, and loads nothing from anywhere."""

from dataclasses import dataclass
from html import escape
from typing import Self

from aiohttp import web

from bridge.core.ids import UserId
from bridge.texts import Phrase
from bridge.web.forms import NONCE, Field, new_nonce

_STYLE = """
:root { color-scheme: light dark; font: 1.0625rem/1.5 system-ui, sans-serif; }
body { max-width: 30rem; margin: 0 auto; padding: 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; }
form { margin-top: 1.25rem; }
.button + form { padding-top: 1rem; border-top: 1px solid #8888; }
label { font-weight: 600; }
#hint { margin: 0; font-size: .9375rem; }
input, textarea, button, .button { display: block; box-sizing: border-box; width: 100%;
  margin: .5rem 0; padding: .75rem; border-radius: .5rem; font: inherit; }
input, textarea { border: 1px solid #888; scroll-margin-bottom: 5rem; }
input[readonly] { margin-bottom: 1rem; border-color: transparent; background: #8882; }
textarea { font-family: ui-monospace, monospace; resize: none; }
button, .button { border: 0; background: #0b6b53; color: #fff; font-weight: 600;
  text-align: center; text-decoration: none; cursor: pointer; }
.note, .problem { padding: .75rem 1rem; border-left: .25rem solid #c80; background: #c802; }
.problem { border-color: #d33; background: #d332; }
form .problem { margin: .5rem 0; }
"""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",  # The address is the secret.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True, slots=True)
class Problem:
    text: Phrase
    status: int
    is_about_the_field: bool = True


class Page:
    def __init__(self, title: Phrase, status: int = 200, refresh: int | None = None) -> None:
        """With `refresh`, it reloads itself after so many seconds."""
        self._title, self._status, self._refresh = title, status, refresh
        self._parts: list[str | Phrase] = []

    def text(self, phrase: Phrase, style: str = "") -> Self:
        return self._add(f'<p class="{style}">', phrase, "</p>")

    def problem(self, problem: Problem) -> Self:
        self._status = problem.status
        return self._add('<p id="problem" class="problem" role="alert">', problem.text, "</p>")

    def button(self, phrase: Phrase, url: str) -> Self:
        return self._add(f'<a class="button" href="{escape(url)}">', phrase, "</a>")

    def password_form(self, user: UserId, hint: Phrase, problem: Problem | None) -> Self:
        """A password manager chooses among its entries by the `username`."""
        self._open_form()._add('<label for="username">', Phrase("page.account"), "</label>")
        self._add(
            '<input id="username" name="username" autocomplete="username" '
            f'value="{escape(user)}" readonly>'
        )
        attributes = self._introduce(Field.PASSWORD, Phrase("page.password"), hint, problem)
        self._add(f'<input {attributes} type="password" autocomplete="current-password">')
        return self._add("<button>", Phrase("page.link"), "</button></form>")

    def recovery_key_form(self, problem: Problem | None) -> Self:
        """In a password field, a manager would fill in the password, or save the key over it."""
        label, hint = Phrase("page.recovery_key"), Phrase("page.recovery_note")
        attributes = self._open_form()._introduce(Field.RECOVERY_KEY, label, hint, problem)
        self._add(
            f'<textarea {attributes} rows="3" autocomplete="off" autocapitalize="none" '
            'autocorrect="off" spellcheck="false"></textarea>'
        )
        return self._add("<button>", Phrase("page.sign"), "</button></form>")

    def response(self, language: str) -> web.Response:
        title = self._title.html(language)
        body = "".join(p if isinstance(p, str) else p.html(language) for p in self._parts)
        refresh = f'<meta http-equiv="refresh" content="{self._refresh}">' if self._refresh else ""
        document = (
            f'<!doctype html><html lang="{language}"><meta charset="utf-8">{refresh}'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{title}</title><style>{_STYLE}</style>"
            f"<main><h1>{title}</h1>{body}</main></html>"
        )
        return web.Response(
            status=self._status, text=document, content_type="text/html", headers=_HEADERS
        )

    def _open_form(self) -> Self:
        nonce = f'<input type="hidden" name="{NONCE}" value="{new_nonce()}">'
        return self._add('<form method="post">', nonce)

    def _introduce(self, name: Field, label: Phrase, hint: Phrase, problem: Problem | None) -> str:
        """Add what is to be read before a secret is typed, and give the field's attributes."""
        self._add(f'<label for="{name}">', label, '</label><p id="hint">', hint, "</p>")
        attributes = f'id="{name}" name="{name}" required'
        if problem is None:
            return f'{attributes} aria-describedby="hint"'
        self.problem(problem)
        # The focus scrolls a phone down to the problem.
        return f'{attributes} aria-describedby="problem hint" autofocus'

    def _add(self, *parts: str | Phrase) -> Self:
        self._parts += parts
        return self


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers=_HEADERS | {"Location": location})
