"""Serves the pages, the API and the webhook."""
