"""One thin handler for each API. `registry` lists them all."""
