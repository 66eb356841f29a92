from kafkalite.net.budget import Account, Budget


def accounts(budget, evicted, names):
    return [Account(budget, lambda name=name: evicted.append(name)) for name in names]


def test_the_stalled_go_before_the_large_and_the_small_are_spared():
    budget, evicted = Budget(1000), []
    small, stalled, large = accounts(budget, evicted, ["small", "stalled", "large"])
    small.charge(10)
    stalled.charge(400)
    small.stalled_for, stalled.stalled_for = 60, 1
    large.charge(590)
    assert evicted == []
    large.charge(1)
    assert (evicted, budget.used) == (["stalled"], 601)


def test_what_an_evicted_connection_does_later_is_not_counted():
    budget, evicted = Budget(1000), []
    (account,) = accounts(budget, evicted, ["only"])
    account.charge(1001)
    account.charge(5000)
    account.release(1001)
    assert (evicted, budget.used) == (["only"], 0)


def test_an_account_takes_its_holdings_to_another_budget():
    clients, brokers = Budget(100), Budget(100)
    (account,) = accounts(clients, [], ["broker"])
    account.charge(70)
    account.move_to(brokers)
    account.release(20)
    assert (clients.used, brokers.used) == (0, 50)
