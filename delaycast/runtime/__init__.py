"""What every part of the daemon uses: its clock, log, faults and periodic jobs."""
