"""Linux's processes, sockets and interfaces."""
