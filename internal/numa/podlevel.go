package numa

// alignPod is the one merge of pod scope.
func (a *admission) alignPod() hint {
	if !a.shape.podLevel {
		return a.align(&a.shape.total, "")
	}
	if a.strict() && (a.starvesOfCPUs() || a.starvesOfMemory()) {
		a.refuse(ReasonTopology, CauseSharedPool, "", 0)
		return hint{}
	}
	// A manager that will refuse the budget offers no hints for it.
	want := a.shape.total
	if a.starvesOfMemory() {
		want.memory = nil
	}
	return a.align(&want, "")
}

// allocateBudget gives a pod with spec.resources its CPUs and memory as one block.
func (a *admission) allocateBudget(h hint) bool {
	whole := container{request: a.shape.total}
	a.open(&whole)
	if a.starvesOfCPUs() {
		return a.refuse(ReasonSharedPool, CauseSharedPool, "", 0)
	}
	if !a.allocateCPUs(len(a.shape.containers)-1, &whole, h) {
		return false
	}
	if a.starvesOfMemory() {
		return a.refuse(ReasonSharedPool, CauseSharedPool, "", 0)
	}
	// Here the kubelet passes over a request that it cannot read.
	return whole.partialBytes || a.allocateMemory(&whole, h)
}

func (a *admission) starvesOfCPUs() bool {
	total := a.shape.total.cpus
	return a.pinCPUs && total > 0 && a.shape.starves(amount{cpuKey, total}, func(c *container) bool { return c.cpus == 0 })
}

func (a *admission) starvesOfMemory() bool {
	if !a.pinMemory || a.shape.total.partialBytes {
		return false
	}
	for i := range a.shape.containers {
		if a.shape.containers[i].partialBytes {
			return true
		}
	}
	for _, total := range a.shape.total.memory {
		if a.shape.starves(total, func(c *container) bool { return len(c.memory) == 0 }) {
			return true
		}
	}
	return false
}

// starves reports whether the exclusive containers use up the budget while one that shares it runs.
func (s *shape) starves(total amount, shares func(*container) bool) bool {
	var exclusive int64
	lastingSharer := false
	for i := range s.containers {
		switch c := &s.containers[i]; {
		case c.plainInit && shares(c) && exclusive >= total.n:
			return true
		case !c.plainInit:
			lastingSharer = lastingSharer || shares(c)
			exclusive += c.of(total.resource)
		}
	}
	return lastingSharer && exclusive >= total.n
}
