package cache

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Miss is a way in which a running pod is not aligned.
type Miss string

// The misses, by their names in metrics.
const (
	NoMiss Miss = ""
	// MissSplit is a pod that the kubelet has spread more widely than its annotation allows.
	MissSplit Miss = "split"
	// MissDevices is a pod whose CPUs are not in the zones for which its DRA devices were chosen.
	MissDevices Miss = "devices"
	// MissDevicesUnavailable is a pod that got other DRA devices, because no node had aligned ones.
	MissDevicesUnavailable Miss = "devices_unavailable"
)

// checkFor is how long a check waits for a report. A pod that ends first is in none.
const checkFor = 10 * time.Minute

// missCounter compares bound pods with the first report that lists them.
type missCounter struct {
	*prometheus.CounterVec
	// mu makes each check run once.
	mu sync.Mutex
	// checks has a missCheck by the UID of its pod.
	checks *utilcache.Expiring
}

type missCheck = func(reported *numa.Node) Miss

func newMissCounter() *missCounter {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_misaligned_pods_total",
		Help: "Pods that this scheduler placed and that their node's report shows to be misaligned, by reason.",
	}, []string{"reason"})
	// Each series starts at 0, or Prometheus would not see its first increase.
	for _, miss := range []Miss{MissSplit, MissDevices, MissDevicesUnavailable} {
		counter.WithLabelValues(string(miss))
	}
	return &missCounter{CounterVec: counter, checks: utilcache.NewExpiring()}
}

// AfterReport runs the check on the first report of the node that lists the bound pod, and counts the miss that it finds.
func (c *Cache) AfterReport(name string, uid types.UID, check func(reported *numa.Node) Miss) {
	c.misses.checks.Set(uid, check, checkFor)
	c.misses.compare(c.View(name).Report)
}

// compare runs the checks of the report's pods. The report may be nil.
func (m *missCounter) compare(report *ledger.Report) {
	if report == nil || m.checks.Len() == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, uid := range report.Pods {
		check, due := m.checks.Get(uid)
		if !due {
			continue
		}
		m.checks.Delete(uid)
		if miss := check.(missCheck)(report.State); miss != NoMiss {
			m.WithLabelValues(string(miss)).Inc()
		}
	}
}
