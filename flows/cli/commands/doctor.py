from __future__ import annotations

import click

from dexgen.flows.cli.output import Report, reporting


def show(report: Report) -> None:
    width = max(map(len, report["tools"]))
    for name, tool in report["tools"].items():
        state = f"{tool['version']}  {tool['path']}" if tool["path"] else f"not here: {tool['how_to_get']}"
        click.echo(f"{name:{width}}  {tool['purpose']}: {state}")
    click.echo(f"Cache: {report['cache']}")
    click.echo("Ready to run." if report["ready"] else "Commands install what is missing when they first need it.")


@click.command()
@click.option("--install", is_flag=True, help="Fetch what `run` needs, at pinned versions and without root.")
@reporting(show)
def command(install: bool) -> Report:
    """Show the tools that were found, and how to get the rest."""
    from dexgen.flows.inventory import doctor

    return doctor(install)
