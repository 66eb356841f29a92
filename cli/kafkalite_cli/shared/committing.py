"""How a command that has read enough gets its last records committed."""

from contextlib import suppress

from kafkalite.client import Consumer, KafkaError


async def finish_last_records(consumer: Consumer) -> None:
    """Only asking for more marks the last list as finished. What this gets is not committed."""
    with suppress(KafkaError):
        await consumer.poll(timeout=0, max_records=1)
