format: 1
description: Two racks, a slow cable and a circuit between them, and a group. A file to copy.
hosts: [h1, h2, h3, h4]
switches: [tor1, tor2]
optical:
  - {name: ocs1, ports: [tor1, tor2]}
links:
  - [h1, tor1]
  - [h2, tor1]
  - [h3, tor2]
  - [h4, tor2]
  - {ends: ["tor1:8", "tor2:8"], rate: 10Mbit}
  - {ends: [tor1, tor2], ocs: ocs1}
groups:
  239.1.1.1: [h2, h3, h4]
