"""The Mininet lab. `client.Lab` is its interface to the lab's own processes.

    caller (client.py) --unix socket--> supervisor.py
                                          |- control.py        the controller's process
                                          `- emulation.py      absent if the switches run elsewhere
                                               |- network.py   Mininet's nodes, wired by panel.py
                                               |- switches.py  one process a switch
                                               `- recorder.py  the pcap writer's process

All of them live under init.py, the first process of the lab's PID namespace. When it ends, the
kernel ends the rest and frees the namespaces.

What has to wait runs in the caller, as the supervisor has one thread: probe.py and watch.py see
frames, circuits.py rewires, and both ask flush.py when the frames on their way have moved on.
"""
