"""The converters. `simple` and `json` stand alone, and `registered` has the registry's three."""
