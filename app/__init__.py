"""The citriage service. docs/architecture.md follows one failed job through it."""
