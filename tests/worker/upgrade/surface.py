"""Lists the public surface, one name a line. It takes a release's objects, since modules move between releases."""

import argparse
from typing import get_args

import typer
from pydantic import BaseModel

from gpu_probes.cli import _parser
from tests.world import ADMIN


def public_surface(world, cli, options, verbs):
    api = world.client.get("/openapi.json").json()
    metrics = world.client.get("/metrics", headers=ADMIN).text.splitlines()
    return {
        *_commands(typer.main.get_command(cli), "citriage"),
        *_gpu_commands(_parser(), "citriage-gpu"),
        *(f"route {method.upper()} {path}" for path, methods in api["paths"].items() for method in methods),
        *(f"route GET {path}" for path in ("/docs", "/openapi.json") if world.client.get(path).is_success),
        *(f"setting CITRIAGE_{name.upper()}" for name in type(world.settings).model_fields),
        *_options(options, "option "),
        *(f"comment /ci {verb}" for verb in verbs),
        *(f"metric {line.removeprefix('# TYPE ')}" for line in metrics if line.startswith("# TYPE ")),
    }


def _commands(command, path):
    yield f"command {path}"
    yield from (f"flag {path} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _gpu_commands(parser, path):
    yield f"command {path}"
    for action in parser._actions:
        yield from (f"flag {path} {flag}" for flag in action.option_strings if flag not in ("-h", "--help"))
        for name, child in action.choices.items() if isinstance(action, argparse._SubParsersAction) else ():
            yield from _gpu_commands(child, f"{path} {name}")


def _options(model, prefix):
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        yield key
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _options(kind, f"{key}.")
