"""The parts of kl-reassign-partitions."""
