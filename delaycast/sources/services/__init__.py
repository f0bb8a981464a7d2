"""Delay to services: TCP, DNS and HTTP(S). Each protocol is one file, and one loop runs all their probes."""
