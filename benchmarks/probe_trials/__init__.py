"""Plants faults in sample projects, and has the service, an agent and real probes find them."""
