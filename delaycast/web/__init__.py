"""The read-only HTTP endpoint. It only ever looks at what the daemon already knows."""
