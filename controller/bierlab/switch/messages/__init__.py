"""Each kind of entity, to and from its P4Runtime message. `codec` puts them together."""
