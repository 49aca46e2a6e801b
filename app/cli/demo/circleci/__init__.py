"""A stand-in for CircleCI, written from its documented behaviour."""
