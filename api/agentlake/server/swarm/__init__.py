"""agent-swarm's ``db-query`` tool and routes, in agent-swarm's shapes."""
