"""Tools that people build on Kafka, run unmodified against kafkalite."""
