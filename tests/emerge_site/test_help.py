"""What the `emerge` command says to someone who does not know it yet."""

import re

from click.testing import CliRunner

from emerge_site.cli import main


def test_the_help_lists_each_command_once_under_a_subject_and_uncut():
    _, _, listing = CliRunner().invoke(main, ["--help"]).stdout.partition("\nStart here:")

    assert sorted(re.findall(r"^  ([a-z-]+)  ", listing, re.MULTILINE)) == sorted(main.commands)
    assert "Other:" not in listing and "..." not in listing


def test_a_group_without_a_command_lists_its_commands_line_by_line():
    done = CliRunner().invoke(main, ["profile"])

    assert done.exit_code == 2
    assert "\nCommands:\n  approve " in done.stderr
