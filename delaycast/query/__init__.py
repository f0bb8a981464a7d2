"""Every question that the commands and HTTP ask, answered once."""
