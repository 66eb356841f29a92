"""Each sequence draws requests from a seed, and learns from Kafka's replies what to ask next."""
