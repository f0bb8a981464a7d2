"""Delay, by ICMP echo."""
