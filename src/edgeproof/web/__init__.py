"""The web app and its HTTP API: they parse, call and show."""
