package numa

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// newestMinor is the last minor version of Kubernetes whose managers the model follows.
	newestMinor = 38
	// defaultMinor gives the rules for a kubelet whose version is not known.
	defaultMinor = 37
)

// changes are the rules that depend on the kubelet's version alone.
type changes struct {
	// Since 1.32, an allocation may not break a memory group.
	checkGroups bool
	// Since 1.34, an odd request can end in half a core of one cache.
	oddCacheSplit bool
	// Since 1.36, device hints range over the zones that have such devices.
	deviceZonesOnly bool
	// Since 1.37, distribute-cpus-across-numa asks no zone for more than it has.
	spreadCapped bool

	// The rest holds since 1.38.

	// ownSizes: a core or socket is unused when all its own CPUs are free, not the average number.
	ownSizes bool
	// wholeCachesFirst: no part of a cache is taken while a whole one would do.
	wholeCachesFirst bool
	// threadsInTurn: distribute-cpus-across-cores takes one thread of each core in turn, whatever their ids.
	threadsInTurn bool
	// spreadAsHinted: distribute-cpus-across-numa uses at least as many zones as the hint has.
	spreadAsHinted bool
	// spreadEnds: that option's search has no endless loop.
	spreadEnds bool
	// initMemoryTypes: pod scope counts the memory types that only init containers ask for.
	initMemoryTypes bool
	// namesShortage: a shortage of CPUs or memory has a reason of its own.
	namesShortage bool
	// preferredFirst: restricted and best-effort merge all hints only if the preferred ones do not agree.
	preferredFirst bool
}

func changesOf(minor uint) changes {
	return changes{
		checkGroups:      minor >= 32,
		oddCacheSplit:    minor >= 34,
		deviceZonesOnly:  minor >= 36,
		spreadCapped:     minor >= 37,
		ownSizes:         minor >= 38,
		wholeCachesFirst: minor >= 38,
		threadsInTurn:    minor >= 38,
		spreadAsHinted:   minor >= 38,
		spreadEnds:       minor >= 38,
		initMemoryTypes:  minor >= 38,
		namesShortage:    minor >= 38,
		preferredFirst:   minor >= 38,
	}
}

func (c *Config) minor() uint {
	v, err := version.ParseGeneric(c.Version)
	switch {
	case err != nil || v.Major() == 0:
		return defaultMinor
	case v.Major() > 1:
		return newestMinor + 1
	}
	return v.Minor()
}

// enabled reports whether a gate that is off by default is on, by name or along with all gates of its stage.
func (c *Config) enabled(gate, stage string) bool {
	if on, named := c.Gates[gate]; named {
		return on
	}
	return c.Gates[stage]
}

func (c *Config) managesPodLevel(minor uint) bool {
	if minor == 36 {
		return c.enabled(GatePodLevelManagers, GateAllAlpha)
	}
	return minor > 36 && c.enabled(GatePodLevelManagers, GateAllBeta)
}

// Caveat says why no report of this kubelet can be exact, and what to do about it. It is usually empty.
// [Encode] and [Decode] add it to a report's Inexact.
func (c *Config) Caveat() string {
	var caveats []string
	minor := c.minor()
	if minor > newestMinor {
		caveats = append(caveats, fmt.Sprintf("kubelet %.40q is newer than this release knows, and is given the rules of 1.%d; upgrade Nearside",
			c.Version, newestMinor))
	}
	for _, gate := range []struct {
		name    string
		applies bool
	}{
		{GateResizeCPUs, minor >= 32 && c.CPUPolicy == CPUPolicyStatic},
		{GateResizeMemory, minor >= 34 && c.MemoryPolicy == MemoryPolicyStatic},
		{GateDynamicContainers, minor >= 38},
		{GateResizeNode, minor >= 38},
	} {
		if gate.applies && c.enabled(gate.name, GateAllAlpha) {
			caveats = append(caveats, "the kubelet's feature gate "+gate.name+" lets free resources change without a scheduler; turn it off")
		}
	}
	return strings.Join(caveats, "; ")
}

// addCaveat runs in writers and in readers, since either may be the older release.
func (r *Report) addCaveat() {
	switch caveat := r.Config.Caveat(); {
	case strings.Contains(r.Inexact, caveat):
	case r.Inexact == "":
		r.Inexact = caveat
	default:
		r.Inexact += "; " + caveat
	}
}
