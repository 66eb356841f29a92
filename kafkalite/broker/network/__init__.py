"""The connections that a broker holds: their limits, their memory, and who is on each."""
