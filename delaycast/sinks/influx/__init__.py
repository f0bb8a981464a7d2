"""InfluxDB, in line protocol."""
