# In the style of MixNet: eight nodes on a packet switch, each also on two optical planes.
#   bierlab run moe-dispatch --topo examples/mixnet.yaml --trace granite --backend sim --ocs auto
hosts: [h1, h2, h3, h4, h5, h6, h7, h8]
switches: [n1, n2, n3, n4, n5, n6, n7, n8, packet]
links:
  - {ends: ['n1:1', h1], width: 3}
  - {ends: ['n2:1', h2], width: 3}
  - {ends: ['n3:1', h3], width: 3}
  - {ends: ['n4:1', h4], width: 3}
  - {ends: ['n5:1', h5], width: 3}
  - {ends: ['n6:1', h6], width: 3}
  - {ends: ['n7:1', h7], width: 3}
  - {ends: ['n8:1', h8], width: 3}
  - ['n1:2', packet]
  - ['n2:2', packet]
  - ['n3:2', packet]
  - ['n4:2', packet]
  - ['n5:2', packet]
  - ['n6:2', packet]
  - ['n7:2', packet]
  - ['n8:2', packet]
optical:
  - name: ocs1
    ports: ['n1:3', 'n2:3', 'n3:3', 'n4:3', 'n5:3', 'n6:3', 'n7:3', 'n8:3']
  - name: ocs2
    ports: ['n1:4', 'n2:4', 'n3:4', 'n4:4', 'n5:4', 'n6:4', 'n7:4', 'n8:4']
