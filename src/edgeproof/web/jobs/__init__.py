"""Slow work, in processes of its own: started, followed and cancelled."""
