"""From a signal to a fill: orders, exits, costs, the account and the loop."""
