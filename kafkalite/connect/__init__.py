"""Kafka Connect: connectors that move records between Kafka and other systems."""
