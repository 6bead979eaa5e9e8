"""Does the real account do what the paper record or the backtest did, and if not, why not?"""
