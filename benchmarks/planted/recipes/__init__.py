"""Each module here lists its projects in `PROJECTS`."""
