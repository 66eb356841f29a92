"""The one broker that decides where replicas live, who leads, and who is in sync."""
