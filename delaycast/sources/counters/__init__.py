"""Traffic, from the byte counters of this machine and of SNMP devices."""
