"""The jobs on kafkalite.streams, with its defaults."""

import argparse

from kafkalite.streams import App, Tumbling


def build(kind, window_ms, name):
    app = App(name)
    orders = app.stream(f"{name}-orders")
    if kind == "filter":
        results = orders.filter(lambda _, order: order["cents"] >= 100).map_values(
            lambda order: {"id": order["id"], "total": order["cents"] * order["quantity"]}
        )
    elif kind == "count":
        counts = orders.group_by_key().windowed_by(Tumbling(window_ms / 1000, grace=0)).count()
        results = counts.to_stream().map(
            lambda window, count: (window.key, {"start": window.start, "count": count})
        )
    else:
        results = orders.join(
            app.table(f"{name}-customers"),
            lambda order, customer: {
                "id": order["id"],
                "name": customer["name"],
                "cents": order["cents"],
            },
        )
    results.to(f"{name}-results")
    return app


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--standbys", type=int, default=0)
    parser.add_argument("--session-timeout", type=float, default=10)
    for name in "kind", "window_ms", "name", "bootstrap", "state":
        parser.add_argument(name)
    given = parser.parse_args()
    app = build(given.kind, int(given.window_ms), given.name)
    print(app.id, flush=True)
    input()
    options = {"standbys": given.standbys, "session_timeout": given.session_timeout}
    app.run(given.bootstrap, state_dir=given.state, **options)


if __name__ == "__main__":
    main()
