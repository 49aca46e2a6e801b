"""An optional language model that explains failures. Nothing that decides anything may import it."""
