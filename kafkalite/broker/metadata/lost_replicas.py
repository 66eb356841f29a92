"""What to tell an operator whose partition has lost its only complete replica."""

from collections.abc import Sequence


def explain_loss(partition: tuple[str, int], brokers: Sequence[int]) -> str:
    topic, index = partition
    names = " and ".join(f"broker {broker}" for broker in brokers)
    return (
        f"{topic}-{index} stays offline: its log on {names} is missing, damaged or out of date, "
        "and no other replica is known to have every record. If a disk is not mounted or the log "
        "was moved, stop the broker and put that right. Or accept the loss: kl-leader-election "
        f"--election-type unclean --topic {topic} --partition {index}"
    )
