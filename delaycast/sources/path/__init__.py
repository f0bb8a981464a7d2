"""Tracing the way to a host, hop by hop."""
