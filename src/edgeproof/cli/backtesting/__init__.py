"""The commands that backtest and judge a strategy."""
