package sppctl

import (
	"slices"
	"strconv"
	"strings"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
)

// State is all that calls can change in a secondary, in one spelling whether it was declared or
// read back. A declared port must name a queue if, and only if, its NIC has several. The zero value is a drained process.
type State struct {
	running bool
	// captured is the port of a declared pcap.
	captured string

	ports   []string
	patches []patch

	workers []worker
	links   []link
	entries []entry
}

// DeclaredNfv is the state of an nfv. It runs even without a patch.
func DeclaredNfv(nfv *v1.Nfv) State {
	s := State{running: true}
	for _, port := range nfv.Resources {
		if name := portName(port); !slices.Contains(s.ports, name) {
			s.ports = append(s.ports, name)
		}
	}
	for _, p := range nfv.Patches {
		s.patches = append(s.patches, patch{portName(p.Src), portName(p.Dst)})
	}
	return s
}

// DeclaredComponents is the state of a vf, or of a mirror, which has no table.
func DeclaredComponents(components []v1.Component, table []v1.ClassifierEntry) State {
	var s State
	for _, c := range components {
		w := worker{c.Name, c.Core, string(c.Type)}
		s.workers = append(s.workers, w)
		for _, a := range c.RxPort {
			s.links = append(s.links, newLink(w, rx, a.Port, tagging(a.VLAN)))
		}
		for _, a := range c.TxPort {
			s.links = append(s.links, newLink(w, tx, a.Port, tagging(a.VLAN)))
		}
	}
	for _, e := range table {
		s.entries = append(s.entries, newEntry(e.Type, e.Value, e.VLAN, e.Port))
	}
	return s
}

// DeclaredPcap is the state of a pcap.
func DeclaredPcap(pcap *v1.Pcap) State {
	return State{running: pcap.Status == v1.Running, captured: portName(pcap.Port)}
}

// Observed is the state that a secondary reports.
func Observed(r *v1.Response) State {
	s := State{running: r.Status == v1.Running}
	for _, port := range r.Ports {
		s.ports = append(s.ports, portName(port))
	}
	for _, p := range r.Patches {
		s.patches = append(s.patches, patch{portName(p.Src), portName(p.Dst)})
	}
	for _, c := range r.Components {
		if c.Name != "" { // a spare lcore has none
			s.observeComponent(c)
		}
	}
	for _, e := range r.ClassifierTable {
		mac, vlan := e.Value, int64(0)
		if number, rest, tagged := strings.Cut(e.Value, "/"); tagged {
			mac = rest
			vlan, _ = strconv.ParseInt(number, 10, 32) // anything else matches no declared entry
		}
		s.entries = append(s.entries, newEntry(e.Type, mac, int32(vlan), e.Port))
	}
	return s
}

func (s *State) observeComponent(c v1.ObservedComponent) {
	w := worker{c.Name, c.Core, c.Type}
	s.workers = append(s.workers, w)
	for _, a := range c.RxPort {
		s.links = append(s.links, newLink(w, rx, a.Port, tagging(a.VLAN)))
	}
	for _, a := range c.TxPort {
		s.links = append(s.links, newLink(w, tx, a.Port, tagging(a.VLAN)))
	}
}

// portName takes "phy:0 nq 1", which SPP writes, for phy:0nq1, which it reads.
func portName[T ~string](port T) string { return strings.ReplaceAll(string(port), " ", "") }

func newLink[T ~string](w worker, direction string, port T, vlan tagging) link {
	switch vlan.Operation {
	case v1.VLANAdd:
	case v1.VLANDel:
		vlan = tagging{Operation: v1.VLANDel}
	default:
		vlan = tagging{}
	}
	return link{w, direction, portName(port), vlan}
}

// defaultAddress is how SPP stores the default entry.
const defaultAddress = "00:00:00:00:00:01"

func newEntry[T ~string](kind, mac string, vlan int32, port T) entry {
	e := entry{kind: kind, mac: strings.ToLower(mac), port: portName(port)}
	if e.mac == defaultAddress {
		e.mac = v1.DefaultMAC
	}
	if kind == v1.ClassifyVLAN {
		e.vlan = vlan
	}
	return e
}
