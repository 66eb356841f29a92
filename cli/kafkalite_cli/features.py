"""kl-features, the counterpart of kafka-features.sh."""

import click

from kafkalite_cli.shared import client_keys, connecting, flags, one_server
from kafkalite_cli.shared.command import group


@group(example="kl-features --bootstrap-server localhost:9092 describe")
@one_server.server_options
def main() -> None:
    """Show the versioned features that a cluster has. kafkalite's cannot be changed."""
    flags.at_most_one("--bootstrap-server", "--bootstrap-controller")


@main.command(example="kl-features describe")
def describe() -> None:
    """Print a line for each feature. A cluster in ZooKeeper mode has none."""
    from kafkalite import __version__
    from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest

    request = ApiVersionsRequest("kafkalite", __version__)
    answer = one_server.ask(connecting.arguments(client_keys.ADMIN), API_VERSIONS, request)
    levels = {each.name: each.max_version_level for each in answer.finalized_features}
    for each in sorted(answer.supported_features, key=lambda feature: feature.name):
        click.echo(
            f"Feature: {each.name}\tSupportedMinVersion: {each.min_version}\t"
            f"SupportedMaxVersion: {each.max_version}\t"
            f"FinalizedVersionLevel: {levels.get(each.name, 0)}\t"
            f"Epoch: {answer.finalized_features_epoch}"
        )
