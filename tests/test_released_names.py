"""Every name, option, key and column in released_names.yaml still exists."""

import inspect
import json
import re
import shlex
import shutil
from pathlib import Path
from pkgutil import resolve_name
from typing import Union, get_args, get_origin

import pandas as pd
import pytest
from ruamel.yaml import YAML
from typer.main import get_command

import sim
from scripts.reference import build_key_reference
from sim.cli import app

TESTS = Path(__file__).parent
RELEASED = YAML(typ="safe").load(TESTS / "released_names.yaml")


def list_parameters(function):
    """Include the keys of `**options: Unpack[...]`."""
    names = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty:
            for options_type in getattr(parameter.annotation, "__args__", ()):
                names += inspect.get_annotations(options_type)
        else:
            names.append(parameter.name)
    return names


def list_attributes(name):
    """`name` is a class, or `function()` for the class that the function returns."""
    cls = resolve_name(name.removesuffix("()"))
    if name.endswith("()"):
        annotation = inspect.signature(cls).return_annotation
        cls = get_args(annotation)[0] if get_origin(annotation) is Union else annotation
    return {*dir(cls), *(field for base in cls.__mro__ for field in inspect.get_annotations(base))}


def list_options(command_name):
    command = get_command(app)
    for word in command_name.split():
        command = command.commands[word]
    return [option for parameter in command.params for option in parameter.opts if option.startswith("--")]


def list_key_choices():
    """Return each key of the reference with its named values. An analysis step's keys follow its kind."""
    choices = {}
    for section in build_key_reference().split("\n## "):
        heading = section.partition("\n")[0]
        prefix = f"{heading}: " if heading.startswith(("protocol:", "analysis:")) else ""
        for key, values in re.findall(r"^\| `(.+?)` \|[^|]*\|([^|]*)\|", section, re.MULTILINE):
            choices[prefix + key] = re.findall(r"`(.+?)`", values)
    return choices


def list_columns(stdout, output_directory):
    """Return the columns of the JSON on stdout, and of each table in `output_directory`."""
    columns = {"stdout": list(json.loads(stdout)[0])} if stdout.startswith("[") else {}
    for path in sorted(output_directory.rglob("*.[ct]sv")):
        header = pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", nrows=0)
        columns[path.relative_to(output_directory).as_posix()] = list(header)
    return columns


@pytest.mark.parametrize(("name", "parameters"), RELEASED["functions"].items(), ids=RELEASED["functions"])
def test_a_function_keeps_its_parameters_in_order(name, parameters):
    assert [name for name in list_parameters(resolve_name(name)) if name in parameters] == parameters


@pytest.mark.parametrize(("name", "attributes"), RELEASED["classes"].items(), ids=RELEASED["classes"])
def test_a_class_keeps_its_attributes(name, attributes):
    assert set(attributes) <= list_attributes(name)


@pytest.mark.parametrize(("name", "options"), RELEASED["commands"].items(), ids=RELEASED["commands"])
def test_a_command_keeps_its_options(name, options):
    assert set(options) <= set(list_options(name))


def test_every_scenario_loads():
    assert all(sim.load(name).title for name in RELEASED["scenarios"])


def test_every_key_keeps_its_choices():
    current_choices = list_key_choices()
    assert RELEASED["keys"].keys() <= current_choices.keys()
    for key, choices in RELEASED["keys"].items():
        assert set(choices) <= set(current_choices[key]), key


@pytest.mark.slow
@pytest.mark.parametrize(("command", "tables"), RELEASED["columns"].items(), ids=RELEASED["columns"])
def test_a_commands_tables_keep_their_columns(command, tables, cli, tmp_path):
    shutil.copytree(TESTS / "stored", tmp_path, dirs_exist_ok=True)
    process = cli(*shlex.split(command))
    assert process.returncode in (0, 1), process.stderr  # 1: a claim of `compare` misses
    current_tables = list_columns(process.stdout, tmp_path / "out")
    for name, columns in tables.items():
        assert set(columns) <= set(current_tables[name]), name
