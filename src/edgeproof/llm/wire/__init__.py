"""Speaking to a provider: its address and key, its format, and the HTTP exchange."""
