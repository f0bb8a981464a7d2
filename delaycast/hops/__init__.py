"""The routers on the way to a host, and where among them trouble begins. No I/O, no clock."""
