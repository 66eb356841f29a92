"""Taking over what Apache Kafka has left in a data directory and in ZooKeeper.

Everything is inspected before anything is changed. Afterwards the directory is one that kafkalite
might have written itself, so no other package needs to know. Read `plan` first, then `zookeeper`
and `data_directory`, which calls `log_inspection` and `log_conversion` for each log.
"""
