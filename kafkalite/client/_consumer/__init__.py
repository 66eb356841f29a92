"""Reading records: fetching, sharing partitions in a group, and committing progress."""
