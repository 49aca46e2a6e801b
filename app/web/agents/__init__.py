"""Answers coding agents and `citriage pr`."""
