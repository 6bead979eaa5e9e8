"""Where a gain came from: its four parts, and its share in each symbol, quarter and side."""
