"""Real servers and networks for tests and benchmarks. Each is a context manager; conftest.py makes them fixtures."""
