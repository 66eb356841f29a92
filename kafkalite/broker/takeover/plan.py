"""The takeover in two halves: `inspect` reads everything, and only then `carry_out` writes."""

import logging
import random
from dataclasses import dataclass

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.takeover import data_directory, unsupported, zookeeper
from kafkalite.broker.takeover.data_directory import InspectedDirectory
from kafkalite.store.interface import Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    znodes_are_kafkas: bool  # only for the first broker to be taken over
    directories: list[InspectedDirectory]  # those that are Kafka's
    must_wait: str | None = None  # for another broker to start, and why

    @property
    def has_work(self) -> bool:
        return self.znodes_are_kafkas or bool(self.directories)


async def inspect(store: Store, directories: LogDirectories, settings: Settings) -> Plan:
    """Raises `UnusableData` if the broker must not start. ZooKeeper must be the broker's own."""
    await zookeeper.check_kafka_has_stopped(store)
    znodes_are_kafkas = await zookeeper.is_kafkas(store)
    kafkas = [d for d in directories.online if data_directory.is_kafkas(directories.disk, d.path)]
    if not (znodes_are_kafkas or kafkas):
        return Plan(False, [])
    if znodes_are_kafkas:
        await _check_znodes(store, settings)
    survey = await zookeeper.survey_cluster(store, settings)
    stored_id = directories.broker_id
    broker_id = settings[config_keys.BROKER_ID] if stored_id is None else stored_id
    must_wait = zookeeper.risk_of_stale_leader(survey, broker_id, settings)
    if not kafkas:
        return Plan(True, [], must_wait)
    for directory in directories.all:
        if error := directory.health.failure:
            raise UnusableData(
                f"Cannot take over {directory.path}: {error.strerror or error}. "
                "Repair it, or take it out of log.dirs."
            )
    if not settings.is_set(config_keys.LISTENERS):
        logger.warning(
            "With no listeners set, Kafka listened on every interface, and kafkalite listens only "
            "on loopback. For other machines to connect, set listeners=PLAINTEXT://:9092"
        )
    logger.info("Inspecting the logs that Kafka has left in %s", directories)
    inspected = [await data_directory.inspect_directory(d, survey) for d in kafkas]
    inspected[0].missing = data_directory.find_missing(directories, inspected, survey)
    await zookeeper.check_kafka_has_stopped(store)  # that may have taken minutes
    return Plan(znodes_are_kafkas, inspected, must_wait)


async def _check_znodes(store: Store, settings: Settings) -> None:
    problems = [problem async for problem in unsupported.problems_in_zookeeper(store, settings)]
    # Another broker may have been quicker, and then what was read is no longer Kafka's doing.
    if problems and await zookeeper.is_kafkas(store):
        for problem in problems[1:]:  # so that one more run of Kafka can put them all right
            logger.error("%s", problem)
        raise UnusableData(problems[0])


async def carry_out(
    plan: Plan, store: Store, directories: LogDirectories, rng: random.Random
) -> None:
    if plan.must_wait:
        raise UnusableData(plan.must_wait)
    if plan.has_work:
        topic_ids = await zookeeper.give_topics_ids(store, rng)
        await zookeeper.remove_messages(store)
        for inspected in plan.directories:
            await data_directory.convert_directory(inspected, topic_ids)
            path = inspected.directory.path
            logger.info("Took over %d logs from Kafka in %s", len(inspected.logs), path)
    for directory in directories.online:  # also after a kill interrupted it
        await data_directory.clear_up(directories.disk, directory.path)
