"""A GitHub stand-in and sample pull requests, for `citriage demo` and the tests."""
