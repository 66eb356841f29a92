"""The demo's output: numbered steps, and under each its events, timed from the step's start."""

import time

import click


class Screen:
    def __init__(self) -> None:
        self._steps = 0
        self._step_began = time.monotonic()

    def step(self, title: str) -> None:
        self._steps += 1
        click.secho(f"\n{self._steps}. {title}", bold=True)
        self._step_began = time.monotonic()

    def event(self, text: str, colour: str | None = None) -> None:
        elapsed = click.style(f"{time.monotonic() - self._step_began:7.3f} s", dim=True)
        click.echo(f" {elapsed}  {click.style(text, fg=colour)}")

    def znode(self, path: str, value: str) -> None:
        self.event(f"{click.style(path.ljust(40), fg='cyan')} {value}")

    def figure(self, name: str, value: str, colour: str | None = None) -> None:
        click.echo(f"   {name:<28}{click.style(value.rjust(9), fg=colour, bold=True)}")
