"""From the graph that an application built to the sub-topologies that tasks run."""
