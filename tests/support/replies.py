from bridge.texts import LANGUAGES, Phrase


def without_hint(body):
    """A reply's text without the line on `!stop`, with which the first in a chat ends."""
    for language in LANGUAGES:
        body = body.removesuffix(f"\n\n{Phrase('opt_out.hint').plain(language)}")
    return body
