"""What differs between a golden and a run, and why."""
