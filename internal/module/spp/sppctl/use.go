package sppctl

import (
	"slices"
	"strings"
)

// Access is a way of using a port. Each is open to one thread, since SPP's rings and DPDK's queues have no locks.
type Access string

// The kinds of access. To own a port is to create its device, which has one name in the whole switch.
const (
	Read  Access = "read"
	Write Access = "write"
	Own   Access = "add"
)

// Use is one thread's access to a port.
type Use struct {
	Port   string
	Access Access
}

// useOf counts all traffic on a vhost port as owning it, since no other process can have that port.
func useOf(port string, access Access) Use {
	if strings.HasPrefix(port, "vhost:") {
		access = Own
	}
	return Use{port, access}
}

func (p patch) uses() []Use { return []Use{useOf(p.src, Read), useOf(p.dst, Write)} }

func (l link) use() Use {
	if l.direction == rx {
		return useOf(l.port, Read)
	}
	return useOf(l.port, Write)
}

// Uses lists what a declared state does with ports. A use is repeated only if two components have it.
func (s State) Uses() []Use {
	var uses []Use
	add := func(use Use) {
		if !slices.Contains(uses, use) {
			uses = append(uses, use)
		}
	}
	for _, port := range s.ports {
		if Addable(port) && !strings.HasPrefix(port, "ring:") {
			add(Use{port, Own})
		}
	}
	for _, p := range s.patches {
		for _, use := range p.uses() {
			add(use)
		}
	}
	for _, l := range s.links {
		if use := l.use(); use.Access == Own {
			add(use)
		} else {
			uses = append(uses, use)
		}
	}
	if s.running && s.captured != "" {
		add(Use{s.captured, Read})
	}
	return uses
}

// Without returns a declared state that has given up these uses.
func (s State) Without(uses []Use) State {
	goes := func(use Use) bool { return slices.Contains(uses, use) }
	s.running = s.running && !goes(Use{s.captured, Read})
	s.ports = slices.DeleteFunc(slices.Clone(s.ports), func(port string) bool { return goes(Use{port, Own}) })
	s.patches = slices.DeleteFunc(slices.Clone(s.patches), func(p patch) bool { return slices.ContainsFunc(p.uses(), goes) })
	s.links = slices.DeleteFunc(slices.Clone(s.links), func(l link) bool { return goes(l.use()) })
	s.entries = slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return goes(useOf(e.port, Write)) })
	return s
}
