"""What the two perf tests do and print."""
