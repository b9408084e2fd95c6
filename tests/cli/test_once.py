import pytest
from typer.main import get_command

from bierlab.cli.main import app
from bierlab.errors import BadInput


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def parse(command, *arguments):
    return command.make_context(command.name, list(arguments)).params


RUN = get_command(app).commands["run"]


def test_no_option_of_one_value_can_be_repeated():
    options = [
        (command, option.opts[-1])
        for command in commands(get_command(app))
        for option in command.params
        if option.param_type_name == "option" and not (option.multiple or option.is_flag)
    ]
    assert (RUN.name, "--layer") in [(command.name, name) for command, name in options]
    for command, name in options:
        with pytest.raises(BadInput, match="is given 2 times"):
            parse(command, name, "1", name, "2")


def test_two_spellings_of_an_option_are_a_repeat():
    with pytest.raises(BadInput, match="--minbytes is given 2 times"):
        parse(RUN, "allgather", "-b", "1K", "--minbytes=2K")


def test_an_option_of_many_values_keeps_them_all():
    assert list(parse(RUN, "allgather", "--algo", "a", "--algo", "b")["algo"]) == ["a", "b"]
