"""The hourly history that portfolio engines run on."""
