# A switch as the first release ran it. Its pcap has too few lcores, which that release accepted.
apiVersion: spp.spp/v1
kind: Spp
metadata: {name: edge, namespace: default}
spec:
  ctl: {name: ctl, image: localhost/spp-ctl}
  primary:
    name: primary
    image: localhost/spp
    portmask: "0x03"
    eal: {lcores: "1", socket-mem: "1536", vdevs: [[net_null0], [net_null1, size=128]]}
  nfvs:
  - name: nfv:1
    image: localhost/spp
    eal: {lcores: "1,2", socket-mem: "1024"}
    vhost: client
    resources: ["vhost:1", "ring:0"]
    patches: [{src: "phy:0", dst: "vhost:1"}, {src: "vhost:1", dst: "ring:0"}]
  vfs:
  - name: vf:2
    image: localhost/spp
    eal: {lcores: "1,3-4", socket-mem: "512"}
    components:
    - name: sort
      core: 3
      type: classifier
      rx_port: [{port: "ring:0"}]
      tx_port: [{port: "ring:1"}, {port: "ring:2", vlan: {operation: del}}]
    classifier_table:
    - {type: mac, value: default, port: "ring:1"}
    - {type: vlan, vlan: 44, value: "FA:16:3E:00:00:01", port: "ring:2"}
  mirrors:
  - name: mirror:3
    image: localhost/spp
    eal: {lcores: "1,5"}
    components:
    - {name: copy, core: 5, type: mirror, rx_port: [{port: "ring:1"}], tx_port: [{port: "phy:1"}, {port: "ring:3"}]}
  pcaps:
  - name: pcap:4
    image: localhost/spp
    eal: {lcores: "1,6", socket-mem: "1024"}
    port: ring:3
    status: running
    out_dir: /var/log:edge/today
    fsize: 300
  apps:
  - name: guest:1
    image: localhost/spp-app
    type: vhost
    eal: {lcores: "7", vdevs: [[virtio_user1, path=/tmp/sock1, server=1]]}
    command: [pipe_test]
    args: ["--send virtio_user1"]
  - name: peer:1
    image: localhost/spp-app
    type: pipe
    eal: {lcores: "8"}
    command: [pipe_test]
