"""Follows docs/operate/operations.md on three secured hosts under load, and counts what is lost."""

import argparse
import logging
import shutil
import sys

from kafkalite_zk.server.installation import find_jars
from tests.drill.host import DOMAIN
from tests.drill.site import BROKER, EXTRA, MEMBERS, NAMES, USER, Site
from tests.drill.strangers import STRANGER, check_kept_out
from tests.support.chaos import evidence
from tests.support.chaos.clients import MEMBER_GROUP, TOPIC
from tests.support.chaos.copier import COPIES, GROUP, TRANSACTIONAL_IDS
from tests.support.chaos.network import open_network
from tests.support.chaos.workload import Workload
from tests.support.chaos.workspace import show_progress, workspace
from tests.support.history import Violation

LIMIT_S = 900
TOOLS = ("curl", "openssl", "unshare", "nsenter", "setpriv", "useradd")

logger = logging.getLogger("tests.drill")


def main():
    argparse.ArgumentParser(prog="./run drill", description=__doc__).parse_args()
    find_jars(tls=True)  # while there is still a network to fetch them from
    network = open_network([*NAMES.values(), STRANGER])
    if not network.can_cut:
        sys.exit(f"The drill cannot run here: {network.reason}.")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"The drill cannot run here: there is no {missing[0]} on PATH.")
    with workspace("drill", LIMIT_S) as directory:
        show_progress(logger)
        network.publish_names(directory / "hosts", DOMAIN)
        with Site(directory, network) as site:
            _run(site)
    print("Nothing was lost, repeated or reordered, and no stranger got in.")


def _run(site):
    _set_up(site)
    logger.info("trying strangers")
    check_kept_out(site)
    with Workload(site) as workload:
        workload.recover()
        workload.wait_for_a_transaction()
        for step in (_add_broker, _retire_broker, _restart_in_turn, _replace_host):
            step(site, workload)
            workload.recover()
            workload.wait_for_a_transaction()
            evidence.check_logs(site.brokers)
        workload.finish()
        print(workload.summary(), flush=True)
        _back_up_and_restore(site, workload)
    evidence.check_logs(site.brokers)
    site.manual.check_all_read()


def _set_up(site):
    logger.info("setting up three hosts, in %s", site.directory)
    site.at_home(site.manual.block("prepare-host"))
    first, *_ = (site.install(number) for number in MEMBERS)
    if shutil.which("systemd-analyze"):
        # It exits 0 after most complaints.
        first.type('test -z "$(systemd-analyze verify /etc/systemd/system/kafkalite-* 2>&1)"')
    else:
        logger.info("there is no systemd-analyze to verify the units")
    for host in site.members:
        host.type(site.manual.block("initialize"))
    site.start(site.members)
    first.type(site.manual.block("--user admin"))
    block = site.manual.block("kl-acls").replace("--group shop", f"--group {MEMBER_GROUP}")
    first.type(block.replace("orders", TOPIC))
    site.password = (first.home / f"{USER}.password").read_text().strip()
    ids = " ".join(f"--transactional-id {each}" for each in TRANSACTIONAL_IDS)
    first.type(
        f"kl-topics $admin --create --topic {COPIES} --partitions 6\n"
        f"kl-acls $admin --add --allow-principal User:{USER} --producer --consumer "
        f"--topic {COPIES} --group {GROUP} --group none {ids}"
    )


def _add_broker(site, _workload):
    logger.info("adding a broker, at first with a loopback address")
    site.at_home(f"deploy/prepare-host cluster {EXTRA} {NAMES[EXTRA]}.{DOMAIN}")
    host = site.install(EXTRA)
    _check_loopback_is_refused(site, host)
    host.type(site.manual.block("--rebalance"))
    if not any(name.startswith(TOPIC) for name in _replicas_on(host)):
        raise Violation(f"{host.name} was given no share of {TOPIC}")


def _check_loopback_is_refused(site, host):
    mistake = (
        "--override=advertised.listeners=CLIENTS://localhost:9093,BROKERS://localhost:9094",
        # Or the certificate, which does not name localhost, would stop it sooner.
        "--override=ssl.endpoint.identification.algorithm=",
    )
    with host.service(BROKER).run_with(*mistake) as broker:
        site.wait_out(lambda: "it runs on loopback" if broker.exit_code() is None else None)
        if not broker.exit_code() or "could not reach this one" not in broker.output():
            raise Violation(f"loopback was not refused as such:\n{broker.output()}")


def _retire_broker(site, _workload):
    logger.info("retiring it")
    host = site.hosts[EXTRA]
    host.type(site.manual.block("--retire"))
    evidence.check_logs([host.service(BROKER)])
    site.destroy(EXTRA)
    with site.own_admin() as admin:
        for topic in admin.describe_topics():  # the internal ones too
            if any(sorted(each.replicas) != list(MEMBERS) for each in topic.partitions):
                raise Violation(f"{topic.name} is not back on the three hosts: {topic}")


def _restart_in_turn(site, _workload):
    for host in site.members:
        logger.info("restarting %s", host.name)
        host.type(site.manual.block("systemctl restart"))


def _replace_host(site, workload):
    with site.own_admin() as admin:
        number = admin.describe_cluster().controller
    logger.info("destroying %s, the controller", NAMES[number])
    evidence.check_logs(site.brokers)
    site.destroy(number)
    workload.recover()
    logger.info("replacing it")
    site.start([site.install(number)])


def _back_up_and_restore(site, workload):
    logger.info("taking a backup")
    offsets = _committed_offsets(site)
    site.wait_out(lambda: evidence.replica_difference(site.brokers), interval_s=0.5)
    for pattern in (r"\Asystemctl stop kafkalite-broker\n\Z", "tar -czf"):
        for host in site.members:
            host.type(site.manual.block(pattern))
    print(f"  {evidence.check_replicas(site.brokers)} batches, the same on every host's disk")
    evidence.check_logs(site.brokers)

    logger.info("restoring it on three new hosts")
    for number in MEMBERS:
        archive = site.hosts[number].home / "backup.tar.gz"
        site.destroy(number)
        host = site.install(number)
        shutil.copy(archive, host.home)
        host.type(site.manual.block("tar -xzf"))
    site.start(site.members)
    workload.read_again()
    if (restored := _committed_offsets(site)) != offsets:
        raise Violation(f"the committed offsets were {offsets}, and are now {restored}")


def _committed_offsets(site):
    with site.own_admin() as admin:
        return {group: admin.list_group_offsets(group) for group in (MEMBER_GROUP, GROUP)}


def _replicas_on(host):
    return {path.parent.name for path in host.service(BROKER).data.glob("*/*.log")}


if __name__ == "__main__":
    main()
