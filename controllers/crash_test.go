package controllers_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
)

// fuse cuts a manager off from the API server just after a write that no manager has made before.
type fuse struct {
	mu    sync.Mutex
	seen  map[string]bool
	blown atomic.Bool
}

func (f *fuse) wrap(next http.RoundTripper) http.RoundTripper {
	return testcluster.RoundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet || strings.Contains(request.URL.Path, "/events") {
			return next.RoundTrip(request)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.blown.Load() {
			return nil, errors.New("the manager is dead")
		}
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		response, err := next.RoundTrip(request)
		if write := request.Method + request.URL.Path + string(body); !f.seen[write] {
			f.seen[write] = true
			f.blown.Store(true)
		}
		return response, err
	})
}

var _ = It("ends in the same objects when the manager is killed after every write of a rollout", func() {
	install().stop()
	wanted := snapshot()
	wipe()

	create(mcp("a"), mcp("b"), operator(withPolicy("a"), byName("b")), scheduler())
	f := &fuse{seen: map[string]bool{}}
	config := rest.CopyConfig(managerConfig)
	config.Wrap(f.wrap)
	done := func() bool {
		if exists(machineConfig("a")) && len(fetch(mcp("a")).Status.Configuration.Source) == 0 {
			rollPool("a", 3, true)
		}
		finishRollouts()
		return conditionOf(operator(), "Available")().Status == "True" && conditionOf(scheduler(), "Available")().Status == "True" &&
			len(managedObjects()) == len(wanted)
	}
	kills := 0
	for ; !done(); kills++ {
		Expect(kills).To(BeNumerically("<", 200), "the rollout makes no headway")
		f.blown.Store(false)
		m := startWith(config, optionsFor(platform.OpenShift))
		Eventually(f.blown.Load).WithPolling(10 * time.Millisecond).Should(BeTrue())
		m.stop()
	}
	Expect(kills).To(BeNumerically(">=", len(wanted)))
	Expect(snapshot()).To(BeComparableTo(wanted))
})
