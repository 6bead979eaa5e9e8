"""Paper accounts: how they are stored, how they take a step, and the record that they leave."""
