"""A call's sound and packets, in a process of their own.

      the bridge        │                        a media process
                        │            ┌─► playout.py ── next_frame ─┐
    process.py ◄── messages.py ──► hosting.py ◄─ requests, events ───► an endpoint ◄─► the far side
                        │            └── hearing.py ◄──── hear ────┘

The bridge imports only `process.py`, `messages.py` and `allowance.py`, none of which needs the
extra `calls`.
"""
