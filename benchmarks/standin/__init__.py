"""A thin homeserver in the harness's own process, for runs in which Synapse would be the limit."""

from benchmarks.standin.people import StandIn, stand_in

__all__ = ["StandIn", "stand_in"]
