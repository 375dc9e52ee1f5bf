package managers

import (
	"fmt"
	"runtime/debug"
	"time"

	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// The reasons in the verdict of a kubelet that an admission has ended. A real one gives no verdict then.
const (
	ReasonPanic = "KubeletPanicked"
	ReasonStall = "KubeletStalled"
)

// defaultPatience is far above the longest admission that the guards let through, even on a loaded machine.
const defaultPatience = 5 * time.Minute

// Failure is a panic or a stall of the managers. They admit nothing more until Restart or Reboot.
type Failure struct {
	Reason, Message string
	// Stack is where a panic came from.
	Stack string
}

func (f *Failure) Error() string { return f.Reason + ": " + f.Message }

// Failure returns what has ended the managers, or nil.
func (k *Kubelet) Failure() *Failure { return k.managers.Load().failure.Load() }

// SetPatience sets how long an admission can take before it counts as a stall.
func (k *Kubelet) SetPatience(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.patience = d
}

// Abandon makes the current admission and all later ones return at once, for a shutdown.
func (k *Kubelet) Abandon() { k.abandonOnce.Do(func() { close(k.abandoned) }) }

// contain runs an admission so that its panic or stall ends only these managers. Go cannot
// stop a goroutine, so one that is given up keeps running, and may hold the CPU manager's lock.
func (k *Kubelet) contain(m *managers, admit func() lifecycle.PodAdmitResult) lifecycle.PodAdmitResult {
	failure := m.failure.Load()
	if failure == nil {
		results, failures := make(chan lifecycle.PodAdmitResult, 1), make(chan *Failure, 1)
		go func() {
			defer recoverInto(failures)
			results <- admit()
		}()
		select {
		case result := <-results:
			return result
		case failure = <-failures:
		case <-time.After(k.patience):
			failure = stall("an admission has not ended after %s", k.patience)
		case <-k.abandoned:
			failure = stall("the node was shut down during an admission")
		}
		m.failure.Store(failure)
	}
	return lifecycle.PodAdmitResult{Reason: failure.Reason, Message: failure.Message}
}

func recoverInto(failures chan<- *Failure) {
	switch value := recover().(type) {
	case nil:
	case *Failure:
		failures <- value
	default:
		failures <- &Failure{Reason: ReasonPanic, Message: fmt.Sprint(value), Stack: string(debug.Stack())}
	}
}

func stall(format string, args ...any) *Failure {
	return &Failure{Reason: ReasonStall, Message: fmt.Sprintf(format, args...)}
}
