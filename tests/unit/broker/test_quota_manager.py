from kafkalite.broker.quotas import MAX_BALANCES, QuotaManager
from kafkalite.protocol.messages.client_quotas import QuotaEntity

# Kafka's order, and whether the quota is shared with another user, and with another client id.
PRECEDENCE = [
    (("u", "c"), False, False),
    (("u", ""), False, False),
    (("u", None), False, True),
    (("", "c"), False, False),
    (("", ""), False, False),
    (("", None), False, True),
    ((None, "c"), True, False),
    ((None, ""), True, False),
]


def test_the_most_specific_quota_applies_and_says_who_shares_it():
    manager = QuotaManager()
    manager.rates = {QuotaEntity(*row[0]): rate for rate, row in enumerate(PRECEDENCE, 1)}
    for rate, (entity, with_user, with_client) in enumerate(PRECEDENCE, 1):
        share = manager.quota_of("u", "c")
        assert share.rate == rate
        assert (manager.quota_of("other", "c") == share) == with_user
        assert (manager.quota_of("u", "other") == share) == with_client
        del manager.rates[entity]
    assert manager.quota_of("u", "c") is None


def test_credit_stops_growing_and_debt_is_never_forgotten():
    manager = QuotaManager()
    manager.rates = {QuotaEntity(None, ""): 100}
    share = manager.quota_of("u", "")
    assert manager.charge(share, 1000, now=0) == 0
    assert manager.charge(share, 11_000, now=3600) == 100
    assert manager.charge(share, 0, now=3660) == 40


def test_any_number_of_client_ids_takes_bounded_room():
    manager = QuotaManager()
    manager.rates = {QuotaEntity(None, ""): 100}
    debtor = manager.quota_of("u", "debtor")
    for number in range(2 * MAX_BALANCES):
        manager.charge(manager.quota_of("u", str(number)), 1, now=0)
        if not number % 1000:
            manager.charge(debtor, 1000, now=0)
    assert len(manager.balances) == MAX_BALANCES
    assert manager.charge(debtor, 0, now=0) == 190
