"""A stand-in for CircleCI, whose replies follow its OpenAPI description of v2 and its reference for v1.1."""
