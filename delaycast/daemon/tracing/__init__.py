"""Tracing the watched hosts, and telling incidents what that shows."""
