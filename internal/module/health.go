package module

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Each manager reports in conditions of its own pod. They need no heartbeat, since the
// kubelet tells in the same object whether the process that wrote them is still alive.
const (
	// LeaderCondition says whether the pod leads. Its message is what is wrong with its list of modules.
	LeaderCondition corev1.PodConditionType = "nearside.dev/Leader"
	// ConditionPrefix and a module's name are the type of the leader's condition for that module.
	ConditionPrefix = "module.nearside.dev/"
	// AloneLabel has the name of the module that a pod runs without the manager. Such pods report in the same way.
	AloneLabel = "nearside.dev/module"
)

// State says whether a module that is turned on works.
type State string

// The states that a leader reports, and Unknown for a module on which none does.
const (
	Starting    State = "Starting"
	Running     State = "Running"
	LacksRights State = "LacksRights"
	Failed      State = "Failed"
	Unknown     State = "Unknown"
)

// Health is how one module is.
type Health struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Message says why the module does not run or, if it does, has its warnings.
	Message string `json:"message,omitempty"`
}

// Stopped reports whether the module's last attempt to run has ended.
func (h Health) Stopped() bool { return h.State == LacksRights || h.State == Failed }

// Report is what the manager's pods say, taken together.
type Report struct {
	// Leader names the pod that leads and is ready. It is empty if there is none.
	Leader string `json:"leader,omitempty"`
	// Modules are those that the leader has turned on.
	Modules []Health `json:"modules,omitempty"`
	// ListError is what a pod finds wrong with its list of modules.
	ListError string `json:"listError,omitempty"`
	// Silent says that a pod is ready and does not report, as one of an earlier release.
	Silent bool `json:"silent,omitempty"`
}

// Health returns how the leader finds a module.
func (r *Report) Health(m Module) Health {
	if i := slices.IndexFunc(r.Modules, func(h Health) bool { return m.Is(h.Name) }); i >= 0 {
		return r.Modules[i]
	}
	return Health{Name: m.Name, State: Unknown}
}

// ReadReport reads the manager's pods. It passes over what a process wrote that has since ended, or is ending.
func ReadReport(pods []corev1.Pod) Report {
	var report Report
	var since time.Time
	for i := range pods {
		pod := &pods[i]
		if pod.DeletionTimestamp != nil || podinfo.Ended(pod) {
			continue
		}
		leads := podinfo.Condition(pod, LeaderCondition)
		if leads.Status == "" {
			report.Silent = report.Silent || podinfo.IsReady(pod)
			continue
		}
		if !writerRuns(pod, leads.LastTransitionTime.Time) {
			continue
		}
		if leads.Message != "" {
			report.ListError = leads.Message
		}
		// A leader that was cut off cannot take its claim back, so the later claim holds.
		if leads.Status == corev1.ConditionTrue && podinfo.IsReady(pod) && leads.LastTransitionTime.After(since) {
			report.Leader, report.Modules, since = pod.Name, healthIn(pod), leads.LastTransitionTime.Time
		}
	}
	return report
}

// writerRuns reports whether the container that ran at that time still does. Both times are from the node's clock.
func writerRuns(pod *corev1.Pod, written time.Time) bool {
	const rounding = 2 * time.Second
	name := ManagerContainer(&pod.Spec).Name
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == name && c.State.Running != nil && c.State.Running.StartedAt.Time.Before(written.Add(rounding))
	})
}

func healthIn(pod *corev1.Pod) []Health {
	var modules []Health
	for _, c := range pod.Status.Conditions {
		if name, ours := strings.CutPrefix(string(c.Type), ConditionPrefix); ours {
			modules = append(modules, Health{Name: name, State: State(c.Reason), Message: c.Message})
		}
	}
	return modules
}
