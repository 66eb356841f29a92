"""Apache Kafka itself: the oracle for tests and the rival in benchmarks."""
