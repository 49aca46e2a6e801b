"""A stand-in for Jenkins, whose replies follow the source of Jenkins and its plugins."""
