"""A stand-in for GitHub on loopback, with the awkward behaviour that the real one has."""
