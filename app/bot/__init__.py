"""Speaks and acts on pull requests: the comment, the check run, commands and the AutoTester."""
