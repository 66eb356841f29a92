"""What the blocking and asyncio forms are made of. Each runs a trio client on its own thread."""
