"""CI systems, behind one interface."""
