package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

func (f *footprint) uids() []types.UID {
	uids := make([]types.UID, len(f.holdings))
	for i, h := range f.holdings {
		uids[i] = h.UID
	}
	return uids
}

// marked is the zones in which the pods have memory.
func (f *footprint) marked() Mask {
	var zones Mask
	for zone, blocks := range f.blocks {
		if blocks > 0 {
			zones |= MaskOf(zone)
		}
	}
	return zones
}

// mergeUnneeded makes one footprint of the pods in the same zones that hold nothing
// which the pod could lack. The verdict can depend only on whether all of them have gone.
func (d *decision) mergeUnneeded(r *ranges, open []*footprint) []*footprint {
	var merged []*footprint
	var order []Mask
	bystanders, asked := map[Mask][]*footprint{}, d.asked()
	for _, f := range open {
		if !d.isBystander(f, r, asked) {
			merged = append(merged, f)
			continue
		}
		zones := f.marked()
		if bystanders[zones] == nil {
			order = append(order, zones)
		}
		bystanders[zones] = append(bystanders[zones], f)
	}
	for _, zones := range order {
		merged = append(merged, d.sum(r.base, bystanders[zones]))
	}
	return merged
}

func (d *decision) isBystander(f *footprint, r *ranges, asked []int64) bool {
	if d.strategy != noStrategy || f.marked()&r.grouped != 0 || len(f.holdings[0].Leftovers) > 0 {
		return false
	}
	for i, p := range d.pools {
		for _, l := range p.lots {
			// However many CPUs are free, their ids decide which the pod gets.
			if f.lots[l.index] > 0 && asked[i] > 0 && (p.kind == kindCPU || r.low.free[l.index] < asked[i]) {
				return false
			}
		}
	}
	return true
}

// asked is the most that the pod can hold of each pool.
func (d *decision) asked() []int64 {
	s, asked := d.shapeOf(d.pod), make([]int64, len(d.pools))
	for i, p := range d.pools {
		asked[i] = s.asked(p.resource)
	}
	return asked
}

// suspect returns the open pod whose release matters most to the verdict in the zones.
func (d *decision) suspect(r *ranges, open []*footprint, zones Mask) *footprint {
	asked := d.asked()
	var best *footprint
	most := -1.0
	for _, f := range open {
		if weight := d.weigh(f, r, asked, zones); weight > most {
			best, most = f, weight
		}
	}
	return best
}

// weigh adds up the shares of what the pod may lack that the footprint would supply.
func (d *decision) weigh(f *footprint, r *ranges, asked []int64, zones Mask) float64 {
	// A pod in other zones, or one that only keeps its zone from joining a group, is a last resort.
	const slight = 0.001
	var weight float64
	for i, p := range d.pools {
		for _, l := range p.lots {
			lack := asked[i] - max(r.low.free[l.index], 0)
			if p.kind == kindCPU && asked[i] > 0 {
				// The ids of free CPUs count even where there are enough.
				lack = max(lack, 1)
			}
			if lack <= 0 {
				continue
			}
			share := float64(min(f.lots[l.index], lack)) / float64(lack)
			if p.kind == kindMemory {
				// Amounts of memory add up in far more ways than CPUs or devices do, so they are split on last.
				share /= 20
			}
			if l.zones&zones == 0 {
				share *= slight
			}
			weight += share
		}
	}
	for zone, blocks := range f.blocks {
		switch low := r.low.groups[zone]; {
		case blocks == 0 || low == r.high.groups[zone]:
		case low.cells.Width() > 1 && zones.Has(zone):
			weight++
		case zones.Has(zone):
			weight += 10 * slight
		default:
			weight += slight
		}
	}
	return weight
}

// isLike reports whether two pods hold the same but for the ids of their CPUs.
func (f *footprint) isLike(other *footprint) bool {
	if len(f.holdings) > 1 || len(other.holdings) > 1 {
		return false
	}
	a, b := f.holdings[0], other.holdings[0]
	return f.wholeCores == other.wholeCores && slices.Equal(f.lots, other.lots) && slices.Equal(a.Leftovers, b.Leftovers) &&
		slices.EqualFunc(a.Containers, b.Containers, func(x, y ContainerHolding) bool { return slices.Equal(x.Memory, y.Memory) })
}
