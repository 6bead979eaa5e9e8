"""How the kernel trades a freqtrade strategy. These modules choose what to order and when, and fill nothing.

`rules` and `stakes` hold what the strategy's settings mean. `at_close` applies them under our fills, and `in_candle`
under the assumptions of freqtrade's own backtest.
"""
