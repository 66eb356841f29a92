"""Kafka's transforms and predicates, and Debezium's ExtractNewRecordState. Begin with `base`."""
