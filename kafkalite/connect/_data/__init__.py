"""Connect's data model: what connectors, transforms and converters hand to each other.

Read `schema`, then `records`, then `plugins`. The rest are helpers of those three.
"""
