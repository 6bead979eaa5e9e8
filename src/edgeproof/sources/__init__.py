"""Outside services: exchanges, data sites and chains."""
