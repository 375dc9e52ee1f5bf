package sppctltest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// splitPort also reports whether there can be such a port.
func splitPort(port string) (kind string, number int, possible bool) {
	kind, digits, _ := strings.Cut(port, ":")
	number, err := strconv.Atoi(digits)
	return kind, number, err == nil && (kind != "phy" || number < nics) && (kind != "ring" || number < rings)
}

func phyPorts() (ports []string) {
	for i := range nics {
		ports = append(ports, fmt.Sprint("phy:", i))
	}
	return ports
}

type nfv struct {
	forwarding bool
	ports      []string
	patches    map[string]string
}

func newNfv() *nfv { return &nfv{ports: phyPorts(), patches: map[string]string{}} }

func (n *nfv) run(words []string) bool {
	has := func(port string) bool { return slices.Contains(n.ports, port) }
	switch words[0] {
	case "forward", "stop":
		n.forwarding = words[0] == "forward"
	case "add":
		if _, _, possible := splitPort(words[1]); !possible || has(words[1]) {
			return false
		}
		n.ports = append(n.ports, words[1])
	case "del":
		n.forwarding = false
		if !has(words[1]) {
			return false
		}
		n.ports = slices.DeleteFunc(n.ports, func(port string) bool { return port == words[1] })
		delete(n.patches, words[1]) // SPP cannot be relied on to remove those that lead to it
	case "patch":
		if words[1] == "reset" {
			clear(n.patches)
		} else if !has(words[1]) || !has(words[2]) {
			return false
		} else {
			n.patches[words[1]] = words[2]
		}
	}
	return true
}

// status lists patches in the order of the ports.
func (n *nfv) status(who identity) []byte {
	type patch struct {
		Src string `json:"src"`
		Dst string `json:"dst"`
	}
	patches := []patch{}
	for _, port := range n.ports {
		if dst, patched := n.patches[port]; patched {
			patches = append(patches, patch{port, dst})
		}
	}
	return encode(struct {
		identity
		Status  string   `json:"status"`
		Ports   []string `json:"ports"`
		Patches []patch  `json:"patches"`
	}{who, map[bool]string{true: "running", false: "idling"}[n.forwarding], n.ports, patches})
}

func (n *nfv) paths() (paths []string) {
	for _, src := range slices.Sorted(maps.Keys(n.patches)) {
		if n.forwarding {
			paths = append(paths, src+">"+n.patches[src])
		}
	}
	return paths
}

type pcap struct{ capturing bool }

func (p *pcap) run(words []string) bool {
	p.capturing = words[0] == "start"
	return true
}

func (p *pcap) status(who identity) []byte {
	return encode(struct {
		identity
		Status string `json:"status"`
	}{who, map[bool]string{true: "running", false: "idle"}[p.capturing]})
}

func (p *pcap) paths() []string {
	if p.capturing {
		return []string{"port>file"}
	}
	return nil
}
