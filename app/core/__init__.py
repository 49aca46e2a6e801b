"""Plumbing: settings, the database, the log store and background tasks."""
