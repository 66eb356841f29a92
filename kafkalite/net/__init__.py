"""Sockets, framing and TLS, for brokers and clients alike.

Start with `network`, the interface that `tcp` implements and that the simulation replaces.
`connection` cuts a socket's bytes into frames, `pipeline` answers them in order, and `budget`
limits their memory. `turns` is the loop that runs all of a broker's pipelines. `peer` has the calls
between brokers. For a secured listener, start with `credentials`, which joins `tls` and the SASL
`login`.
"""
