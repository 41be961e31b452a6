"""Answering a conversation: plan, ask, send and finish."""
