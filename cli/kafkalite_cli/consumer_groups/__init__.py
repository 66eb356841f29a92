"""kl-consumer-groups, the counterpart of kafka-consumer-groups.sh."""

from functools import partial
from typing import Any

import click

from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.flags import INT64, Number

_GROUPS = ("--group", "--all-groups")
_TARGETS = (
    "--to-earliest",
    "--to-latest",
    "--to-current",
    "--to-offset",
    "--to-datetime",
    "--by-duration",
    "--shift-by",
    "--from-file",
)
_ACTIONS = {
    "--list": ("--state", "--type", "--json"),
    "--describe": (*_GROUPS, "--offsets", "--times", "--members", "--verbose", "--state", "--json"),
    "--delete": _GROUPS,
    "--reset-offsets": (
        *_GROUPS,
        *_TARGETS,
        *("--topic", "--all-topics", "--dry-run", "--execute", "--export", "--json"),
    ),
    "--delete-offsets": ("--group", "--topic"),
}


@command(
    example="""
    kl-consumer-groups --describe --group my-app
    kl-consumer-groups --reset-offsets --group my-app --topic first_topic --to-earliest --execute
    """
)
@connecting.bootstrap_option()
@flags.switch("--list", "Print the groups' names.")
@flags.switch("--describe", "Print a group's offsets and lag.")
@flags.switch("--delete", "Delete groups that have no members.")
@flags.switch("--reset-offsets", "Move the offsets of a group that has no members.")
@flags.switch("--delete-offsets", "Forget a group's offsets in --topic.")
@click.option("--group", "groups", multiple=True, metavar="NAME", help="May be repeated.")
@flags.switch("--all-groups", "Every group.")
@flags.switch("--offsets", "Describe offsets, which is the default.")
@click.option("--times", is_flag=True, help="Add the lag and the last commit's age, in seconds.")
@click.option("--members", is_flag=True, help="Describe members instead.")
@click.option("--verbose", is_flag=True, help="Add each member's partitions.")
@click.option(
    "--state",
    is_flag=False,
    flag_value="",
    metavar="[STATE,...]",
    help="Show the state. With --list, it may name the states to keep.",
)
@click.option(
    "--type",
    is_flag=False,
    flag_value="",
    metavar="[TYPE,...]",
    help="The same for --list's types.",
)
@click.option("--topic", "topics", multiple=True, metavar="NAME[:0,1]", help="May be repeated.")
@flags.switch("--all-topics", "Every partition in which the group has an offset.")
@flags.switch("--to-earliest", "To the first record.")
@flags.switch("--to-latest", "To the end.")
@flags.switch("--to-current", "To the committed offset, or else the end.")
@click.option("--to-offset", type=Number(0, INT64), help="To this offset.")
@click.option("--to-datetime", metavar="TIME", help="To a date, or 2025-01-31T09:30:00 (UTC).")
@click.option("--by-duration", metavar="SPAN", help="To this long ago, like PT15M.")
@click.option("--shift-by", type=Number(-INT64, INT64), help="Forward, or back if negative.")
@click.option("--from-file", type=FILE, help="To the offsets in a file from --export.")
@flags.switch("--dry-run", "Only print the new offsets, which is the default.")
@click.option("--execute", is_flag=True, help="Commit the new offsets.")
@click.option("--export", is_flag=True, help="Print the new offsets as CSV.")
@flags.json_option
@connecting.timeout_option("How many milliseconds to wait for the cluster.")
@connecting.config_option()
def main(**options: Any) -> None:
    """List, describe and delete consumer groups, and move their offsets."""
    from kafkalite_cli.consumer_groups import deleting, describing, resetting
    from kafkalite_cli.consumer_groups.request import Request

    action = flags.choose(_ACTIONS)
    request = Request(**options)
    if action == "--list":
        work = describing.list_groups
    elif action == "--describe":
        work = describing.describe
        flags.at_most_one("--offsets", "--members", "--state")
        flags.at_most_one("--times", "--members", "--state")
        flags.needs("--verbose", "--members")
        if request.state:
            raise click.UsageError("--state takes a value only with --list.")
    elif action == "--reset-offsets":
        flags.at_most_one("--dry-run", "--execute")
        flags.at_most_one("--export", "--json")
        flags.at_most_one("--topic", "--all-topics")
        target = resetting.read_target(flags.exactly_one(*_TARGETS), request)
        work = partial(resetting.reset_offsets, target=target)
    else:
        work = deleting.delete if action == "--delete" else deleting.delete_offsets
    if action != "--list" and not flags.at_most_one(*_GROUPS):
        request.groups = (flags.ask_for("--group"),)
    if action.endswith("-offsets") and not flags.given("--topic", "--all-topics", "--from-file"):
        request.topics = (flags.ask_for("--topic"),)
    connecting.with_admin(lambda admin: work(admin, request))
