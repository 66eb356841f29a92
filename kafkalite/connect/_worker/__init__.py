"""The worker: the process that runs connectors and their tasks, and answers the REST API.

Everything that a user asks for is first a record in the config topic, which any worker may write.
Each worker then makes what it runs agree with that topic and with its share of the work.

- `config_state` is what the config topic says, and `statuses` what the status topic says.
- `assignment` shares out the work, and `supervisor` decides what to start and stop. Neither does
  any I/O.
- `worker` drives the supervisor, and `jobs` runs one connector or task for it.
- `standalone` keeps the two topics in memory, and `distributed` in Kafka.
- `secrets` and `providers` keep passwords out of replies and logs.
"""
