"""What `kl-connect`, the dashboard and SQL share, to work with kafkalite's workers and Java's."""
