"""The ways out for the worker's messages: the log and the webhook."""
