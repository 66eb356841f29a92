"""For commands that have servers to clean up, however they are told to end."""

import signal


def treat_termination_as_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
