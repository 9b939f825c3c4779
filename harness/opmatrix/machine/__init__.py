"""What this machine, or a profile of another, has."""
