"""The connections that a broker holds, and their limits. `server` handles what arrives on them."""
