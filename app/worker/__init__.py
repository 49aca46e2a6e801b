"""Runs the background tasks."""
