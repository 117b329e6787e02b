"""A team's data on its way between machines: the shared history, and the sources of traffic."""
