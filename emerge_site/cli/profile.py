import click


@click.group()
def profile() -> None:
    """How you work, as rules that your agents are given."""
