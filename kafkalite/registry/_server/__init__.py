"""The registry itself. In reading order: `state`, `subjects`, `settings_api`, `api` and `service`.

All but `service` do no I/O: a request gives a reply, and the records that would make it true.
"""
