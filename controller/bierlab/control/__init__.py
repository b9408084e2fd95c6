"""From a topology, its groups and its failures to the entries in each switch.

A module that fills a table has the name of the P4 stage that declares it.
"""
