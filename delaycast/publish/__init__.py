"""InfluxDB and HTTP, both fed from the store."""
