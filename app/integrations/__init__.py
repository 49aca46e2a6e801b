"""Talks to GitHub and the CI systems."""
