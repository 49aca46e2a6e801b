"""How to plant faults in any Python library. `recipes/pypi.py` says in which."""
