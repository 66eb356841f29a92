"""Jars from Maven, fetched on first use."""

import shutil

from tests.support.builds import cached, locked, run_build

_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def jars(name, pom):
    """The directory of all the jars that a pom.xml needs at run time."""

    def copy(directory):
        shutil.copy(pom, directory / "pom.xml")
        # Two Mavens that fill one local repository at once trip over each other's files.
        with locked(directory.with_name("maven.lock")):
            options = ["-DoutputDirectory=.", "-DincludeScope=runtime"]
            run_build(["mvn", "--batch-mode", "--quiet", _COPY_GOAL, *options], directory)

    return cached(name, [pom], copy)
