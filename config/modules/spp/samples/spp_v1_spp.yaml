# Joins a NIC to a vhost socket, in both directions. Build the images from SPP's source: see docs/spp.md.
apiVersion: spp.spp/v1
kind: Spp
metadata:
  name: edge
spec:
  pinning: Exclusive
  ctl:
    name: ctl
    image: localhost/spp-ctl:20.02
  primary:
    name: primary
    image: localhost/spp:20.02
    eal: {lcores: "1", socket-mem: "2048"}
    portmask: "0x01"
  nfvs:
  - name: nfv:1
    image: localhost/spp:20.02
    eal: {lcores: "1,2"}
    resources: ["vhost:1"]
    patches:
    - {src: "phy:0", dst: "vhost:1"}
    - {src: "vhost:1", dst: "phy:0"}
