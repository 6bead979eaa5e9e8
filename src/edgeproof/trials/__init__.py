"""The ledger of trials: every backtest that was tried, the sealed dates, and the looks taken at them."""
