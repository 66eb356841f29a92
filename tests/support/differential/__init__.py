"""The same requests go to Apache Kafka and to kafkalite, and the replies are compared."""
