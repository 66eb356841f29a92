"""Stream processors on the same three jobs, exactly once, with JSON.

`jobs` says what each job does, `sides` has the programs that do them, `application` runs one, and
`scenarios` makes the rows. The input is written, and the results checked, by load/orders.go.
"""
