package sppctl

import (
	"slices"
	"strings"
)

// Plan returns the fewest calls that take a secondary from one state to another, in an order that
// SPP accepts. It never deletes a port that is wanted. The order of the states' lists does not matter.
func Plan(kind Kind, have, want State) []Call {
	switch {
	case kind == Nfv:
		return planNfv(have, want)
	case kind != Pcap:
		return planComponents(have, want)
	case have.running != want.running:
		return []Call{setCapture(want.running)}
	}
	return nil
}

// planNfv never stops forwarding in order to patch. Ports go last, because that does stop it.
func planNfv(have, want State) []Call {
	var calls []Call
	if have.running && !want.running {
		calls = append(calls, setForwarding(false))
	}
	for _, port := range without(want.ports, have.ports) {
		if Addable(port) {
			calls = append(calls, setPort{port, true})
		}
	}
	surplus := slices.DeleteFunc(without(have.ports, want.ports), func(port string) bool { return !removable(port) })
	calls = append(calls, planPatches(have.patches, want.patches, surplus)...)
	for _, port := range surplus {
		calls = append(calls, setPort{port, false})
	}
	if want.running && (!have.running || len(surplus) > 0) {
		calls = append(calls, setForwarding(true))
	}
	return calls
}

// Addable reports whether an nfv can add a port of that type. Told to add any other, it overwrites its first port.
func Addable(port string) bool {
	kind, _, _ := strings.Cut(port, ":")
	return slices.Contains([]string{"ring", "vhost", "pcap", "nullpmd", "memif"}, kind)
}

// removable is false for the ports that can be the primary's own devices, which every nfv lists.
func removable(port string) bool {
	return strings.HasPrefix(port, "ring:") || strings.HasPrefix(port, "vhost:")
}

// planPatches resets only for a patch that is neither replaced nor deleted with its source.
func planPatches(have, want []patch, surplusPorts []string) []Call {
	var calls []Call
	fresh := without(want, have)
	needsReset := func(old patch) bool {
		return !slices.Contains(surplusPorts, old.src) && !slices.ContainsFunc(want, func(p patch) bool { return p.src == old.src })
	}
	if slices.ContainsFunc(have, needsReset) {
		// Paths that were carrying traffic come back first.
		calls, fresh = []Call{resetPatches{}}, append(without(want, fresh), fresh...)
	}
	for _, p := range fresh {
		calls = append(calls, p)
	}
	return calls
}

// planComponents takes away before it adds, since names, ports and a port's entry are each taken once.
func planComponents(have, want State) []Call {
	var calls []Call
	detached, attached := without(have.links, want.links), without(want.links, have.links)
	// An entry cannot outlast the link that it sends to.
	lasting := slices.DeleteFunc(slices.Clone(have.entries), func(e entry) bool {
		return !slices.Contains(want.entries, e) || slices.ContainsFunc(detached, func(l link) bool { return l.direction == tx && l.port == e.port })
	})
	for _, e := range without(have.entries, lasting) {
		calls = append(calls, setEntry{e, false})
	}
	calls = append(calls, setLinks(detached, false)...)
	for _, w := range without(have.workers, want.workers) {
		calls = append(calls, setWorker{w, false})
	}
	for _, w := range without(want.workers, have.workers) {
		calls = append(calls, setWorker{w, true})
	}
	calls = append(calls, setLinks(attached, true)...)
	for _, e := range without(want.entries, lasting) {
		calls = append(calls, setEntry{e, true})
	}
	return calls
}

func setLinks(links []link, present bool) []Call {
	var calls []Call
	for _, direction := range []string{rx, tx} {
		for _, l := range links {
			if l.direction == direction {
				calls = append(calls, setLink{l, present})
			}
		}
	}
	return calls
}

// without returns a new list of the items that are not among the others.
func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}
