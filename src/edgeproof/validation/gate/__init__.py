"""The gate: does a fix beat the current rules?"""
