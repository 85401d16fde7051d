"""Watching traffic as it happens: feeds, events, and the server of the live page."""
