"""Succeeds if the container's broker is ready. It asks over HTTP, so it needs no credentials."""

import http.client
import os
import sys

from kafkalite.system.properties import PropertiesError, read_properties

_EVERYWHERE = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def problem() -> str | None:
    try:
        settings = read_properties(f"{os.environ['KL_STATE_DIR']}/server.properties")
    except PropertiesError:
        return "The entry point has started no broker."
    if "metrics.listener" not in settings:  # It is only a controller, and is well while it runs.
        return None
    host, _, port = settings["metrics.listener"].value.rpartition(":")
    host = host.strip("[]")
    connection = http.client.HTTPConnection(_EVERYWHERE.get(host, host), int(port), timeout=4)
    try:
        connection.request("GET", "/health/ready")
        response = connection.getresponse()
        if response.status != 200:
            return f"The broker is not ready: {response.read().decode(errors='replace').strip()}"
    except (OSError, http.client.HTTPException) as error:
        return f"The broker does not answer: {error}"
    return None


if __name__ == "__main__":
    sys.exit(problem())
