"""Reading a daemon's metrics and log as its operator's tools would."""

import json

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, daemon):
        self.text = daemon.http.get("/metrics").raise_for_status().text
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series of `emerge_NAME` that have these labels."""
        named = (sample for sample in self.samples if sample.name == f"emerge_{name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())


def log_file(daemon):
    (path,) = (daemon.home / "logs").glob("*.jsonl")
    return path


def logged(daemon, **fields):
    """The whole lines of the current file that have these fields."""
    lines = map(json.loads, log_file(daemon).read_text().split("\n")[:-1])
    return [line for line in lines if fields.items() <= line.items()]
