"""Each kind of strategy, with its rules and its trader."""
