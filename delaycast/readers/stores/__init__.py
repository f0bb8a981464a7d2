"""History that other tools keep: RRD files, Prometheus and InfluxDB."""
