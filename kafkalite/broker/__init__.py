"""A broker: its wiring, its lifecycle, and the handlers of its APIs."""
