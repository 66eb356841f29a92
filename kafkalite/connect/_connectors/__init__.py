"""The built-in connectors. Each uses only the public API, and is imported when first named."""
