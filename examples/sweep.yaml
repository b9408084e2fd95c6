# bierlab sweep examples/sweep.yaml --out results && bierlab report results
op: allgather
topo:
  - leaf-spine:leaves=4,hosts=4,spines=1
  - fat-tree:k=4
algo: [multicast, ring]
grids:
  # Time against size, by the model.
  - backend: model
    size: {from: 64K, to: 256M, factor: 4}
  # What loss costs, packet by packet.
  - backend: sim
    size: 1M
    loss: [0, 1%]
    seed: [0, 1]
