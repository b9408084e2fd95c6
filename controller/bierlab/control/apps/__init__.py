"""Apps: P4 programs with their entries.

`loading.load_app` makes an `App` from what a user names. Each reader of entries writes through a
`P4Switch`, the same object that changes a running switch, into a `Ledger`.
"""
