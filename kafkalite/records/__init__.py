"""Looking through a topic's records, for `kl-records` and the dashboard.

In reading order: `escapes`, `formats`, `envelopes` and `registered` turn bytes into text, `query`
says which records are wanted, `scan` reads them, and `pages` and `stream` put them in order.
"""
