"""Records what CI did: repositories, pull requests, runs, logs and their findings."""
