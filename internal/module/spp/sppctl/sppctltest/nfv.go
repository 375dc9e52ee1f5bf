package sppctltest

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// undefined is how an nfv lists a port that has no type.
const undefined = "udf"

type nfv struct {
	*memory
	forwarding bool
	ports      []string
	patches    map[string]string
}

func newNfv(m *memory) *nfv { return &nfv{memory: m, ports: m.ports(), patches: map[string]string{}} }

func (n *nfv) run(words []string) bool {
	switch words[0] {
	case "forward", "stop":
		n.forwarding = words[0] == "forward"
	case "add":
		return n.add(words[1])
	case "del":
		return n.remove(words[1])
	case "patch":
		if words[1] != "reset" {
			return n.patch(words[1], words[2])
		}
		clear(n.patches)
	}
	return true
}

// add takes a type that it has no code for to have made port 0, and reports success.
func (n *nfv) add(port string) bool {
	if kind, _ := splitPort(port); kind == "phy" || kind == "tap" || kind == "pipe" {
		n.overwriteFirstPort()
		return true
	}
	if _, possible := n.resolve(port, "rx"); !possible || slices.Contains(n.ports, port) || len(n.ports) == maxPorts {
		return false
	}
	n.ports = append(n.ports, port)
	return true
}

func (n *nfv) overwriteFirstPort() {
	renamed := strings.NewReplacer(n.ports[0], undefined)
	patches := map[string]string{}
	for src, dst := range n.patches {
		patches[renamed.Replace(src)] = renamed.Replace(dst)
	}
	n.ports[0], n.patches = undefined, patches
}

// remove drops the first port's patch in place of those that lead to the removed port.
func (n *nfv) remove(port string) bool {
	n.forwarding = false
	if !slices.Contains(n.ports, port) {
		return false
	}
	n.ports = slices.DeleteFunc(n.ports, func(other string) bool { return other == port })
	delete(n.patches, port)
	delete(n.patches, n.ports[0])
	return true
}

func (n *nfv) patch(from, to string) bool {
	src, readable := n.resolve(from, "rx")
	dst, writable := n.resolve(to, "tx")
	if !readable || !writable || !slices.Contains(n.ports, src) || !slices.Contains(n.ports, dst) {
		return false
	}
	n.patches[src] = dst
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

// pcap writes a file only if it has an lcore left after those for commands and for receiving.
type pcap struct {
	port              string
	writes, capturing bool
}

// capturedPort reads "-c phy:0", "-c phy:0 nq 1" or "-c ring:1". A queue is named if, and only if, the NIC has several.
func capturedPort(m *memory, args []string) (string, error) {
	args = args[slices.Index(args, "-c")+1:]
	given := args[0]
	if len(args) > 2 && args[1] == "nq" {
		given = strings.Join(args[:3], " ")
	}
	port, possible := m.resolve(strings.ReplaceAll(given, " ", ""), "rx")
	if kind, _ := splitPort(given); !possible || port != given || kind != "phy" && kind != "ring" {
		return "", errors.New("cannot capture " + given)
	}
	return port, nil
}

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
	if p.capturing && p.writes {
		return []string{p.port + ">file"}
	}
	return nil
}
