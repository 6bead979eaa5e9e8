"""Calls to language models: validated answers, their recording, and their bill."""
