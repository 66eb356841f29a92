"""Managing topics, settings, groups and partitions."""
