"""Is the edge still there? An agent's forward record, against what its backtest made likely."""
