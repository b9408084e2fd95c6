"""One file for each family of algorithms; `collectives.registry` imports them all."""
