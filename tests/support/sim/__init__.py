"""The simulator: whole clusters on a simulated network, disk, store and clock."""
