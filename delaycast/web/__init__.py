"""The read-only HTTP server: the page, its API, the metrics and the HTML report."""
