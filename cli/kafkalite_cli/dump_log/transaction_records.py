"""The records of `__transaction_state`, as `kl-dump-log --transaction-log-decoder` prints them."""

from kafkalite.broker.transactions.records import decode
from kafkalite.protocol.records import Record
from kafkalite_cli.shared.output import commas


def dumped(record: Record) -> tuple[bytes, bytes]:
    id_, transaction = decode(record)
    key = f"transaction_metadata::transactionalId={id_}".encode()
    if transaction is None:
        return key, b"<DELETE>"
    producer_id, epoch = transaction.producer
    partitions = commas(f"{topic}-{index}" for topic, index in transaction.partitions)
    payload = (
        f"producerId:{producer_id},producerEpoch:{epoch},state={transaction.state.value},"
        f"partitions=[{partitions}],txnLastUpdateTimestamp={transaction.updated_ms},"
        f"txnTimeoutMs={transaction.timeout_ms}"
    )
    return key, payload.encode()
