format: 1
description: Figure 1 of RFC 8279. Host hN has BFR-id N, as its switch has in the RFC.
hosts: [h1, h2, h3, h4]
switches:
  - {name: A, at: [0, 1]}
  - {name: B, at: [1, 1]}
  - {name: C, at: [2, 1]}
  - {name: D, at: [3, 1]}
  - {name: E, at: [1.5, 0]}
  - {name: F, at: [2.5, 0]}
links:
  - [h1, D]
  - [h2, F]
  - [h3, E]
  - [h4, A]
  - [A, B]
  - [B, C]
  - [C, D]
  - [B, E]
  - [C, F]
