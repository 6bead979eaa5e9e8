"""What every kind of strategy shares: the account, the loop and the record of a run."""
