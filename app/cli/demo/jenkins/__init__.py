"""A stand-in for Jenkins, written from its documented behaviour."""
