"""Backtests that a form or a request asks for."""
