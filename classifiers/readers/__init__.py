"""Reads what a tool prints about one error as a whole: its message, its stack, and the source that it quotes."""
