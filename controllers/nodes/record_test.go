package nodes

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A label that another writer removes", func() {
	const refresh = 1000 * 24 * time.Hour
	wanted := answer{labels: map[string]string{"tier": "gpu"}}
	// pauses gives the time from each removal to the look-up that brings the label back. Before each it has stayed for so long.
	pauses := func(stays ...time.Duration) (all []time.Duration) {
		r, now := newNodeRecord("uid"), time.Time{}.Add(refresh)
		r.learn(wanted, now, now, refresh)
		for _, stay := range stays {
			r.noteInPlace(wanted.labels)
			now = now.Add(stay)
			r.noticeChanges(nil, now)
			Expect(r.mayAdd("tier")).To(BeFalse())
			all, now = append(all, r.nextLookUp().Sub(now)), r.nextLookUp()
			r.learn(wanted, now, now, refresh)
			Expect(r.mayAdd("tier")).To(BeTrue())
		}
		return all
	}

	It("waits longer each time, up to a day, and starts over after a calm", func() {
		const s, m = time.Second, time.Minute
		Expect(pauses(s, s, s, s, s, s, s, s, s, time.Hour, s)).To(Equal([]time.Duration{0, m, 4 * m, 16 * m, 64 * m, 256 * m, 1024 * m, 1440 * m, 1440 * m, 0, m}))
	})
})
