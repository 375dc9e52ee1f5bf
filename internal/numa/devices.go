package numa

// allocateDevices gives the container at index its devices: first those that an
// init container passes on, then those that touch its zones, then any. Within each
// of these the kubelet follows map order or the plugin's wishes, so the choice is open.
func (a *admission) allocateDevices(index int, h hint) bool {
	c := &a.shape.containers[index]
	for _, device := range c.devices {
		p := a.pool(device.resource)
		if p == nil {
			continue
		}
		if p.allocatable == 0 || p.total(a.free)+p.total(a.reusable) < device.n {
			if a.shape.budgeted(&a.rules) {
				continue // Such a pod's devices are taken only when its containers are created.
			}
			return a.refuse(ReasonUnexpected, CauseDevice, c.name, 0, need{p, device.n})
		}
		open := a.matters(index, p)
		missing := a.draw(p, device.n, open && !c.plainInit,
			func(l *lot) int64 { return a.reusable[l.index] },
			func(l *lot, n int64) {
				if !c.plainInit {
					a.reusable[l.index] -= n
				}
			})
		for _, inside := range []bool{true, false} {
			missing = a.draw(p, missing, open,
				func(l *lot) int64 {
					if (l.zones&h.zones != 0) != inside {
						return 0
					}
					return a.free[l.index]
				},
				func(l *lot, n int64) { a.takeDevices(c, p, l, n) })
		}
	}
	return true
}

func (a *admission) takeDevices(c *container, p *pool, l *lot, n int64) {
	a.free[l.index] -= n
	if c.plainInit {
		a.reusable[l.index] += n
	}
	if a.purpose == record {
		a.current().Devices = append(a.current().Devices, Share{p.resource.Value(), l.zones, n})
	}
}
