apiVersion: spp.spp/v1
kind: Spp
metadata: {name: edge}
spec:
  pinning: Exclusive
  ctl: {name: ctl, image: localhost/spp-ctl}
  primary: {name: primary, image: localhost/spp, portmask: "0x03", eal: {lcores: "1", socket-mem: "2048"}}
  nfvs:
  - name: nfv:1
    image: localhost/spp
    eal: {lcores: "1,2"}
    resources: ["vhost:1", "ring:0"]
    patches:
    - {src: "phy:0", dst: "vhost:1"}
    - {src: "vhost:1", dst: "phy:0"}
    - {src: "phy:1", dst: "ring:0"}
  vfs:
  - name: vf:2
    image: localhost/spp
    eal: {lcores: "1,3"}
    components:
    - {name: out, type: forward, core: 3, rx_port: [{port: "ring:0"}], tx_port: [{port: "phy:1"}]}
