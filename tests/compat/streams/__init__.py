"""kafkalite.streams against Kafka Streams."""
