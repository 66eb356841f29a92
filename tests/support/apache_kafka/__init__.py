"""Apache Kafka itself, in ZooKeeper mode: the oracle for tests and the rival in benchmarks."""
