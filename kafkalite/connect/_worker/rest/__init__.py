"""Kafka Connect's REST API, as release 3.9 answers it. Any worker answers any request."""
