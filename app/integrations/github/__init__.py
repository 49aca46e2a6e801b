"""GitHub's REST API: authentication, transport and payloads."""
