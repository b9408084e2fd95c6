"""The Mininet lab. `client.Lab` is its interface, and each sub-package is one side of it.

    client.py, caller/ --unix socket--> supervisor/
                                          |- controller/   a process of its own
                                          `- emulation/    absent if the switches run elsewhere
                                               |- Mininet's nodes, wired by the patch panel
                                               |- one process a switch
                                               `- the pcap writer's process

rpc/interfaces.py declares every call between them, and spec.py the values that pass. system/ wraps
Linux, and terminal/ has the prompts. `lint-imports` checks that imports point one way.

The lab's processes live under supervisor/init.py, the first of its PID namespace. When that ends,
the kernel ends the rest and frees the namespaces.

What has to wait runs in the caller, as the supervisor has one thread: probe.py sees frames,
circuits.py rewires, and both ask caller/flush.py when the frames on their way have moved on.
"""
