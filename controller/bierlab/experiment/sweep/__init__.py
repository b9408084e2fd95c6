"""`bierlab sweep`: a grid of experiments, run in parallel and resumed where it stopped."""
