format: 1
description: Figure 1 of RFC 9262 (BIER-TE), with a host on each router that delivers locally.
hosts: [h1, h2, h3, h4]
switches:
  - {name: R1, at: [0, 1]}
  - {name: R2, at: [1, 1]}
  - {name: R3, at: [2, 1.7]}
  - {name: R4, at: [2, 0.3]}
  - {name: R5, at: [3, 1]}
  - {name: R6, at: [4, 1]}
links:
  - [h1, R1]
  - [h2, R3]
  - [h3, R4]
  - [h4, R6]
  - [R1, R2]
  - [R2, R3]
  - [R2, R4]
  - [R3, R5]
  - [R4, R5]
  - [R5, R6]
