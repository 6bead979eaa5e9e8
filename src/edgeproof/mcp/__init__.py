"""A referee for coding agents: the commands that judge a change, as tools of the Model Context Protocol."""
