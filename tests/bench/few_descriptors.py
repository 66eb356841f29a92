"""A broker whose hard limit on open files is low from its start, so that it cannot raise it."""

import resource
import runpy

LIMIT = 1024

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    runpy.run_module("kafkalite.broker", run_name="__main__", alter_sys=True)
