from kafkalite.broker.log.epochs import LeaderEpochs


def test_an_epoch_ends_where_the_next_known_one_starts():
    """KIP-279, with KAFKA-7415's epochs that wrote nothing."""
    epochs = LeaderEpochs()
    for epoch, offset in [(1, 0), (3, 10), (4, 20), (6, 20)]:
        epochs.begin(epoch, offset)
    answers = [epochs.end_of(epoch, 25) for epoch in range(8)]
    assert answers == [(0, 0), (1, 10), (1, 10), (3, 20), (3, 20), (3, 20), (6, 25), (-1, -1)]
    epochs.begin(5, 20)  # as a follower again, under a leader that did write in epoch 5
    assert epochs.at(20) == 5
