"""Writing records: partitioned, gathered into batches, and sent to the leaders."""
