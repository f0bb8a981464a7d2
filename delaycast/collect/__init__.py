"""Measurements: ICMP echo, name resolution, and local and SNMP counters."""
