"""What people are told about: bad episodes of series, and their grouping. It has no I/O and no clock."""
