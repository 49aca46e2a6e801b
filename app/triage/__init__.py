"""Decides and stores verdicts, with no HTTP."""
