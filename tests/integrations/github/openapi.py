"""Holds the stand-in's replies and webhooks, and our requests, to GitHub's OpenAPI descriptions."""

import json
import os
import tarfile
from functools import cache
from pathlib import Path

import pytest
from openapi_schema_validator import OAS30Validator, OAS31Validator


def _allow_null(schema):
    """The description marks enumerations and references nullable without allowing null inside them."""
    if schema.get("nullable") is True and "allOf" in schema:
        return {"anyOf": [{"allOf": schema["allOf"]}, {"type": "object", "nullable": True, "enum": [None]}]}
    return (
        {**schema, "enum": [*schema["enum"], None]} if schema.get("nullable") is True and "enum" in schema else schema
    )


def npm_package(pattern):
    folder = os.environ.get("TEST_OPENAPI_DIR")
    if not (folder and (package := max(Path(folder).glob(pattern), default=None))):
        pytest.skip(f"no {pattern}: set TEST_OPENAPI_DIR as .ci/run does")
    return package


@cache
def _description(pattern):
    with tarfile.open(npm_package(pattern), "r|gz") as archive:
        member = next(member for member in archive if member.name == "package/generated/api.github.com.json")
        return json.load(archive.extractfile(member), object_hook=_allow_null)


def _faults(validator, description, schema, body):
    errors = validator({**schema, "components": description["components"]}).iter_errors(body)
    return [f"{'.'.join(map(str, error.absolute_path))}: {error.message[-200:]}" for error in errors]


def exchange_faults(exchanges):
    """Checks one successful exchange for each route and status."""
    rest, faults = _description("octokit-openapi-[0-9]*.tgz"), []
    samples = {(e.method, e.template, e.status, bool(e.body)): e for e in exchanges if e.template and e.status < 303}
    for (method, template, status, _), exchange in samples.items():
        operation = rest["paths"][template][method.lower()]
        reply = operation["responses"][str(status)]
        parts = [(reply, exchange.body), (operation.get("requestBody", {}), exchange.request_body)]
        for part, body in parts:
            if body is not None and (schema := part.get("content", {}).get("application/json", {}).get("schema")):
                faults += [f"{method} {template}: {fault}" for fault in _faults(OAS30Validator, rest, schema, body)]
    return faults


def webhook_faults(deliveries):
    """Checks one delivery for each event and action."""
    hooks, faults = _description("octokit-openapi-webhooks-*.tgz"), []
    for (event, action), delivery in {(d.event, d.payload.get("action")): d for d in deliveries}.items():
        name = "-".join(filter(None, ("webhook", event, action))).replace("_", "-")
        schema = {"$ref": f"#/components/schemas/{name}"}
        faults += [f"{name}: {fault}" for fault in _faults(OAS31Validator, hooks, schema, delivery.payload)]
    return faults
