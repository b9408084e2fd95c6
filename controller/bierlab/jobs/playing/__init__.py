"""The compiled inside of `jobs.clock`, which a search for the best choice runs many times."""
