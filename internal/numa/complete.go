package numa

// Holds reports whether the pod would hold anything on this node. One that
// would not is left out of reports, and cannot change another pod's verdict.
func (r *Report) Holds(p *Pod) bool {
	rules := r.Config.rules()
	return rules.holds(p, r.manages)
}

// Complete reports whether the holding has all that the pod's sidecars and app
// containers are given at admission. The pod-resources API also lists pods whose
// admission has only begun.
func (r *Report) Complete(h *Holding, p *Pod) bool {
	return r.complete(h, p, func(c *container) bool { return !c.plainInit })
}

// CompleteWithInit also wants the CPUs and devices of plain init containers, which only the state files show.
func (r *Report) CompleteWithInit(h *Holding, p *Pod) bool {
	return r.complete(h, p, func(*container) bool { return true })
}

func (r *Report) complete(h *Holding, p *Pod, visible func(*container) bool) bool {
	rules := r.Config.rules()
	s := rules.shapeOf(p)
	if s.budgeted(&rules) {
		return rules.serves(h.container(""), &container{request: s.total})
	}
	for i := range s.containers {
		if c := &s.containers[i]; visible(c) && !rules.serves(h.container(c.name), c) {
			return false
		}
	}
	// Devices are compared as pod totals, since one that was passed on is counted for one container only.
	for _, device := range s.total.devices {
		name := device.resource.Value()
		if r.manages(name) && h.devices(name) < min(device.n, s.sum(device.resource, visible)) {
			return false
		}
	}
	return true
}

func (r *rules) serves(got ContainerHolding, want *container) bool {
	return (!r.pinCPUs || int64(got.CPUs.Len()) >= want.cpus) &&
		(!r.pinMemory || len(want.memory) == 0 || want.plainInit || len(got.Memory) > 0)
}
