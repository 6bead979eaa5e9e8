"""The parts of the one verdict: the tests, the count of trials, the next step and its wording."""
