"""The wiring: schedule, trainer process and signals."""
