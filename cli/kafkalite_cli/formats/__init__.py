"""The text that commands read and print. Nothing here talks to a cluster."""
