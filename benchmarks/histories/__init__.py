"""Generated repository histories in which the truth is known, played against the service. See README.md."""
