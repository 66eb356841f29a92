"""Real S3 and HDFS servers on loopback, and readers that share no code with the sinks."""
