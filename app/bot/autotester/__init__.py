"""Starts a pull request's Jenkins builds, for repositories whose Jenkins does not."""
