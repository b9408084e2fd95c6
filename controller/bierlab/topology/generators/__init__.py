"""One family of topologies in each module, found by `registry.generators`."""
