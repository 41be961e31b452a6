"""A real Synapse in delegated mode, behind a stand-in for matrix-authentication-service (MAS).

The stand-in follows MAS's source of August 2026, the Matrix specification, and RFC 7009, 7591
and 8628. It has no browser pages, so no authorization code grant.

`DelegatedHomeserver` is used like `Homeserver`, and its `mas` takes a test's cues:

    alice = await rig.person("Alice")
    mas.approve(code, alice.id)        # or deny(code), expire_code(code), slow_down(code)
    mas.in_browser = alice.id          # whom single sign-on signs in
    mas.codes()                        # the codes that wait for a person
    mas.expire_access_tokens(alice.id) # those that can be refreshed; a lasting token stays
    mas.fail("/oauth2/token", 503, times=2, after_effect=True)
    mas.sessions(alice.id)             # each has `device`, `client`, `refreshes` and `ended_by`
    await mas.sign_out(session)        # as on the account page
    mas.requests                       # the path of each request to the stand-in

`mas.access_seconds`, `code_seconds` and `interval` can be set. `reset` undoes those and `fail`.
"""

from tests.support.mas.homeserver import DelegatedHomeserver

__all__ = ["DelegatedHomeserver"]
