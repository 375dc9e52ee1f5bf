package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/version"
)

const (
	// settleTime is how long a disagreement between sources counts as a change in progress.
	settleTime = 3 * time.Second

	catchUps     = 6
	catchUpDelay = 15 * time.Millisecond
)

// scanner reads the node.
type scanner struct {
	options *Options
	cluster *cluster
	kubelet *podResources
	configz *configz
	rescan  signal
	limiter *rate.Limiter

	run    kubeletRun
	doubts doubts
	// known are the devices of the last report.
	known []numa.DevicePool
	// earlier is the report that the daemon found when it started, if any.
	earlier *numa.Report
}

// kubeletRun is what stays the same from one start of the kubelet to the next.
type kubeletRun struct {
	start   time.Time
	machine []numa.Zone
	configz *configzResult
	// file is the configuration file as the kubelet found it.
	file configFile
}

func (r *kubeletRun) epoch() string { return r.start.UTC().Format(time.RFC3339Nano) }

// see keeps the first reading of the file that is older than the kubelet's start, since the kubelet ignores later edits.
func (r *kubeletRun) see(file configFile) {
	wasRead := func(f configFile) bool { return f.Values != nil && !f.Modified.After(r.start) }
	if !wasRead(r.file) || wasRead(file) && !r.file.KubeletStart.Equal(r.start) {
		r.file = file
	}
}

// reading is the outcome of a scan.
type reading struct {
	report  *numa.Report
	nodeUID types.UID
	// hiddenPods and hiddenResources are left out of the standard fields only.
	hiddenPods      map[types.UID]bool
	hiddenResources []string
	fingerprint     podfingerprint.Status
}

// equal ignores the fingerprint's list of pods, which comes in any order. The report has the fingerprint itself.
func (r *reading) equal(other *reading) bool {
	return other != nil && r.nodeUID == other.nodeUID && reflect.DeepEqual(r.report, other.report) &&
		maps.Equal(r.hiddenPods, other.hiddenPods) && slices.Equal(r.hiddenResources, other.hiddenResources)
}

// scan returns a reading that two passes agree on. With the state files one pass is enough,
// since the mirror has read them twice, and the report checks them against the kubelet's reply.
func (s *scanner) scan(ctx context.Context, previous *reading) (*reading, error) {
	defer s.doubts.forgetSettled()
	first, fromFiles, err := s.pass(ctx)
	if err != nil {
		return nil, err
	}
	if !fromFiles && !first.equal(previous) {
		s.limiter.Reserve() // the second pass must follow at once, so the next scan waits for it
		second, _, err := s.pass(ctx)
		if err != nil {
			return nil, err
		}
		if !first.equal(second) {
			return nil, fmt.Errorf("%w: two passes differ", kubelet.ErrUnsettled)
		}
	}
	s.known = first.report.Devices
	return first, nil
}

// pass reads every source once, in the order that [kubelet.Snapshot] asks for.
func (s *scanner) pass(ctx context.Context) (r *reading, fromFiles bool, err error) {
	o := s.options
	node := s.cluster.nodes.get("", o.Node)
	if node == nil {
		return nil, false, fmt.Errorf("there is no Node %q; check --hostname or NODE_NAME", o.Node)
	}
	settings, err := readSettings(o.ConfigFile)
	if err != nil {
		return nil, false, err
	}
	snapshot := &kubelet.Snapshot{
		Node: o.Node, NodeCapacity: node.capacity, NodeAllocatable: node.allocatable, Known: s.known, Lasting: s.doubts.lasting,
	}
	s.addNewPods(snapshot)
	if err := s.kubelet.read(ctx, snapshot); err != nil {
		return nil, false, err
	}

	// While pods keep arriving, the kubelet is always ahead of the mirror and of our
	// watch. So let those catch up with this reply, rather than ask for a newer one.
	var report *numa.Report
	var configDoubt string
	for try := 0; report == nil; try++ {
		if configDoubt, err = s.readHost(ctx, snapshot, settings); err != nil {
			return nil, false, err
		}
		snapshot.Config.Version = node.version
		report, err = snapshot.Report()
		if errors.Is(err, kubelet.ErrUnsettled) && snapshot.State != nil && try < catchUps && guard.Sleep(ctx, catchUpDelay) {
			s.addNewPods(snapshot)
		} else if err != nil {
			return nil, false, err
		}
	}
	fromFiles = report.Inexact == ""
	report.Exporter, report.Epoch = version.Version, s.run.epoch()
	report.Inexact = strings.Join(slices.DeleteFunc([]string{configDoubt, report.Inexact}, isEmpty), "; ")
	r = &reading{report: report, nodeUID: node.uid}
	r.filter(o, settings, snapshot)
	return r, fromFiles, nil
}

// addNewPods updates no pod that the snapshot has: one that ended after the kubelet's reply must still count as running.
func (s *scanner) addNewPods(snapshot *kubelet.Snapshot) {
	present := make(map[types.NamespacedName]bool, len(snapshot.Pods))
	for _, p := range snapshot.Pods {
		present[p.NamespacedName] = true
	}
	for _, p := range s.cluster.pods.list() {
		if !present[p.NamespacedName] {
			snapshot.Pods = append(snapshot.Pods, p.Pod)
		}
	}
}

func isEmpty(s string) bool { return s == "" }

// readHost adds the machine, the state files and the configuration, and returns why the configuration may be wrong.
func (s *scanner) readHost(ctx context.Context, snapshot *kubelet.Snapshot, settings *settings) (string, error) {
	if err := s.followRestart(ctx); err != nil {
		return "", err
	}
	mirror, written := readMirror(s.options.StateDir)
	if !written && !s.doubts.lasting(mirror.NoState) {
		return "", fmt.Errorf("%w: %s", kubelet.ErrUnsettled, mirror.NoState)
	}
	all, err := s.gatherSources(mirror.Config, settings)
	if err != nil {
		return "", err
	}
	all.allocatable = snapshot.Allocatable
	var doubt string
	snapshot.Config, doubt = all.choose()
	snapshot.Machine, snapshot.State, snapshot.NoState = s.run.machine, mirror.State, mirror.NoState
	return doubt, nil
}

// gatherSources collects what each source says of the kubelet's configuration.
func (s *scanner) gatherSources(file configFile, settings *settings) (*sources, error) {
	o := s.options
	configz, err := s.run.configz.outcome()
	if err != nil {
		return nil, err
	}
	if o.KubeletConfigFile != "" {
		file, _ = configFiles{File: o.KubeletConfigFile}.read() // the reading has the cause
		file.KubeletStart = s.run.start
	}
	const behind = "the mirror has not read the kubelet's files since its start"
	if configz.Values == nil && file.Values != nil && !file.KubeletStart.Equal(s.run.start) && !s.doubts.lasting(behind) {
		return nil, fmt.Errorf("%w: %s", kubelet.ErrUnsettled, behind)
	}
	s.run.see(file)
	all := &sources{
		configz: configz, file: s.run.file, fileComplete: o.KubeletConfigComplete,
		stated: o.stated(settings.kubelet), kubeletStart: s.run.start,
	}
	if s.earlier != nil && s.earlier.Epoch == s.run.epoch() {
		all.earlier = s.earlier.Config
	}
	return all, nil
}

// followRestart reads sysfs and /configz once for each start of the kubelet, which reads the machine only then.
func (s *scanner) followRestart(ctx context.Context) error {
	start, err := kubeletStart(s.kubelet.socket)
	if err != nil || start.Equal(s.run.start) {
		return err
	}
	machine, err := kubelet.ReadMachine(os.DirFS(s.options.Sysfs))
	if err != nil {
		return fmt.Errorf("reading --sysfs=%s: %w", s.options.Sysfs, err)
	}
	if s.run.configz != nil {
		s.run.configz.stop()
	}
	s.run = kubeletRun{start: start, machine: machine, configz: s.configz.ask(ctx, start, s.rescan)}
	log := klog.FromContext(ctx).WithValues("started", start, "zones", len(machine))
	if err := s.run.configz.Load().err; err != nil {
		log = log.WithValues("configz", err)
	}
	log.Info("Found the kubelet")
	return nil
}

// doubts remembers since when each disagreement has shown in every scan.
type doubts struct{ before, now map[string]time.Time }

func (d *doubts) lasting(doubt string) bool {
	since := cmp.Or(d.before[doubt], time.Now())
	if d.now == nil {
		d.now = map[string]time.Time{}
	}
	d.now[doubt] = since
	return time.Since(since) >= settleTime
}

func (d *doubts) forgetSettled() { d.before, d.now = d.now, nil }
