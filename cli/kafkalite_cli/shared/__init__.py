"""What the commands that talk to a cluster have in common."""
