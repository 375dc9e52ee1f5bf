package numa

import "math"

// Geometry says which of a machine's zones have CPUs, and how far apart they are. The zero value has no zone.
type Geometry struct {
	zones, withCPUs Mask
	// homes is indexed by zone id. It is nil if every zone has CPUs.
	homes []uint8
	// distances is indexed by zone id. It is nil where too few zones have CPUs for it to decide anything.
	distances [][]int
}

// NewGeometry reads the zones of a valid report.
func NewGeometry(zones []Zone) Geometry {
	var g Geometry
	for i := range zones {
		g.zones |= MaskOf(zones[i].ID)
		if len(zones[i].Cores) > 0 {
			g.withCPUs |= MaskOf(zones[i].ID)
		}
	}
	if g.withCPUs.Width() > 2 {
		g.distances = distancesByID(zones)
	}
	if g.withCPUs != g.zones {
		g.homes = make([]uint8, g.zones.last()+1)
		for id, row := range distancesByID(zones) {
			if g.zones.Has(id) {
				g.homes[id] = nearest(g.withCPUs, row)
			}
		}
	}
	return g
}

// nearest takes the lowest id among equally near zones.
func nearest(zones Mask, distances []int) uint8 {
	best, least := 0, math.MaxInt
	for id := range zones.All() {
		if distances[id] < least {
			best, least = id, distances[id]
		}
	}
	return uint8(best)
}

// Geometry returns that of the node's machine.
func (n *Node) Geometry() Geometry { return n.machine.geometry }

// Home returns the zone itself if it has CPUs, and else the nearest that has. It reports false for a zone that the machine lacks.
func (g Geometry) Home(zone int) (int, bool) {
	switch {
	case g.withCPUs.Has(zone):
		return zone, true
	case !g.zones.Has(zone) || g.withCPUs == 0:
		return 0, false
	}
	return int(g.homes[zone]), true
}

// Homes is the set of zones that have CPUs.
func (g Geometry) Homes() Mask { return g.withCPUs }

// Spread ranks sets of equally many zones with CPUs: the set whose zones are closest together has the least.
func (g Geometry) Spread(zones Mask) int {
	if g.distances == nil {
		return 0
	}
	return spreadOf(g.distances, zones)
}

func distancesByID(zones []Zone) [][]int {
	distances := make([][]int, zones[len(zones)-1].ID+1)
	for i := range zones {
		row := make([]int, len(distances))
		for j, distance := range zones[i].Distances {
			row[zones[j].ID] = distance
		}
		distances[zones[i].ID] = row
	}
	return distances
}

func spreadOf(distances [][]int, zones Mask) int {
	sum := 0
	for from := range zones.All() {
		for to := range zones.All() {
			sum += distances[from][to]
		}
	}
	return sum
}
