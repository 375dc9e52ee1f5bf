package advisor

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement/podquota"
)

// quotas are the cluster's, with what a question's pods have been charged so far.
type quotas = podquota.Quotas

// chargeQuotas finds the pods that cannot be created. Those that exist have been charged already.
func (s *sharing) chargeQuotas() {
	s.quotas = s.c.Snapshot.Quotas
	for _, pod := range s.base.Gone {
		if pod.DeletionTimestamp == nil {
			s.quotas = s.quotas.Charged(pod, -1)
		}
	}
	s.quotasBefore = s.quotas
	for _, f := range s.fittings {
		for _, d := range f.demands {
			create := d.Count - len(d.waiting)
			if create <= 0 {
				continue
			}
			room, why := s.quotas.Room(d.billed())
			if room < create {
				d.overQuota, f.overQuota = create-room, cmp.Or(f.overQuota, why)
			}
			s.quotas = s.quotas.Charged(d.billed(), min(room, create))
		}
	}
}

// quotaRoom is how many more such pods the namespace's quotas allow, and which quota says so.
func (c *Cluster) quotaRoom(pod *corev1.Pod) (room int, why string) {
	return quotas(c.Snapshot.Quotas).Room(pod)
}
