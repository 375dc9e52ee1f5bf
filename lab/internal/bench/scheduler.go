package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	baseconfig "k8s.io/component-base/config/v1alpha1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/process"
	"github.com/nearside-operator/nearside/manifests"
)

// contender is a scheduler to measure.
type contender struct {
	name, program string
	config        configv1.KubeSchedulerConfiguration
	// elects turns leader election on.
	elects bool
	// inGang makes the pods of a timed burst one gang.
	inGang bool
	// backlog is the number of pods that wait for a zone during a timed burst, and makesRoom is set if plans are made for them.
	backlog   int
	makesRoom bool
}

// profile is what a pod names to get this scheduler.
func (c contender) profile() string {
	if len(c.config.Profiles) == 0 {
		return corev1.DefaultSchedulerName
	}
	return ptr.Deref(c.config.Profiles[0].SchedulerName, corev1.DefaultSchedulerName)
}

// withArgs returns our scheduler with the plugin's arguments, in JSON.
func (c contender) withArgs(args string) contender {
	c.config.Profiles = []configv1.KubeSchedulerProfile{{
		SchedulerName: new(cluster.SchedulerName),
		Plugins:       &configv1.Plugins{MultiPoint: configv1.PluginSet{Enabled: []configv1.Plugin{{Name: "Nearside"}}}},
		PluginConfig:  []configv1.PluginConfig{{Name: "Nearside", Args: runtime.RawExtension{Raw: []byte(args)}}},
	}}
	return c
}

// makingRoom returns our scheduler with that setting, which may be nil.
func (c contender) makingRoom(setting *v1.MakeRoom) contender {
	encoded, _ := json.Marshal(setting) // an API type can always be encoded
	c.makesRoom = setting != nil
	return c.withArgs(fmt.Sprintf(`{"preemptionMode": "Enabled", "makeRoom": %s}`, encoded))
}

func (r *run) findContenders() (err error) {
	r.ours, r.stock = contender{name: "ours"}.withArgs(`{"preemptionMode": "Enabled"}`), contender{name: "stock"}
	if r.ours.program, err = assets.Program("nearside-scheduler"); err != nil {
		return err
	}
	var peers []contender
	if r.Peer != "" {
		peer, err := readPeer(r.Peer, r.PeerConfig)
		if err != nil {
			return err
		}
		peers = append(peers, peer)
	}
	if r.stock.program, err = assets.Program("baseline-scheduler"); err != nil {
		return fmt.Errorf("run it with `make bench`: %w", err)
	}
	r.contenders = append([]contender{r.ours, r.stock}, peers...)
	return nil
}

func readPeer(program, config string) (peer contender, err error) {
	peer.name = "peer"
	if peer.program, err = exec.LookPath(program); err != nil {
		return peer, fmt.Errorf("--peer: %w", err)
	}
	documents, err := yamlfile.Read(config, limits.Strict)
	if err != nil {
		return peer, fmt.Errorf("--peer-config: %w", err)
	}
	if len(documents) != 1 {
		return peer, fmt.Errorf("--peer-config: %s has %d documents; give one KubeSchedulerConfiguration", config, len(documents))
	}
	return peer, documents[0].Decode(&peer.config)
}

// scheduler is a running contender.
type scheduler struct {
	*process.Process
	url string
}

// startScheduler returns once the scheduler has read the cluster. None has a rate limit.
func (b *bed) startScheduler(ctx context.Context, c contender) (*scheduler, error) {
	config := c.config
	config.ClientConnection.Kubeconfig, config.ClientConnection.QPS = b.Kubeconfig, -1
	config.LeaderElection = baseconfig.LeaderElectionConfiguration{LeaderElect: &c.elects, ResourceNamespace: cluster.Namespace, ResourceName: leaseName}
	config.EnableProfiling, config.EnableContentionProfiling = new(true), new(false)
	data, err := manifests.EncodeSchedulerConfig(&config)
	if err != nil {
		return nil, err
	}
	path, address, log := filepath.Join(b.Dir, c.name+".yaml"), b.NewAddress(), b.LogFile(c.name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return nil, err
	}
	s := &scheduler{url: "https://" + address + ":10259"}
	s.Process, err = process.Start(process.Spec{
		Path: c.program, Env: []string{"NAMESPACE=" + cluster.Namespace}, Log: log,
		Args: []string{
			"--config=" + path, "--bind-address=" + address, "--secure-port=10259",
			"--authorization-always-allow-paths=/readyz,/metrics,/debug/pprof/*",
		},
	})
	if err != nil {
		return nil, err
	}
	if err := b.Await(ctx, "the scheduler", func(ctx context.Context) error {
		select {
		case <-s.Done():
			b.Fail(fmt.Errorf("%s exited:\n%s", c.program, process.Tail(log, 10)))
		default:
		}
		_, err := s.get(ctx, "/readyz")
		return err
	}); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

func (s *scheduler) get(ctx context.Context, path string) ([]byte, error) {
	code, body, err := cluster.Get(ctx, s.url+path, "")
	if err == nil && code != http.StatusOK {
		err = fmt.Errorf("GET %s: %d %s", path, code, http.StatusText(code))
	}
	return []byte(body), err
}

func (s *scheduler) signal(signal syscall.Signal) error { return syscall.Kill(s.PID(), signal) }

// cpu is the time that the process has run, in user and kernel mode.
func (s *scheduler) cpu() (time.Duration, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.PID()))
	if err != nil {
		return 0, err
	}
	// The times are fields 14 and 15, in hundredths of a second. The name before them can have spaces.
	fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:]))
	user, err1 := strconv.Atoi(fields[11])
	system, err2 := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond, cmp.Or(err1, err2)
}

// rest waits until the process is all but idle, and returns its CPU time.
func (s *scheduler) rest(ctx context.Context) (time.Duration, error) {
	for before := -time.Second; ; {
		now, err := s.cpu()
		if err != nil || now-before <= 10*time.Millisecond {
			return now, err
		}
		before = now
		if !guard.Sleep(ctx, 300*time.Millisecond) {
			return 0, context.Cause(ctx)
		}
	}
}

// memory returns the live heap after a collection, and the peak of resident memory, in MiB.
func (s *scheduler) memory(ctx context.Context) (heap, peak float64, err error) {
	// The first scrape makes our scheduler build what it otherwise builds for a node's first verdict.
	var metrics []byte
	for _, path := range []string{"/metrics", "/debug/pprof/heap?gc=1", "/debug/pprof/heap?gc=1", "/metrics"} {
		if metrics, err = s.get(ctx, path); err != nil {
			return 0, 0, err
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	heap, heapErr := numberAfter(metrics, "go_gc_heap_live_bytes ")
	peak, peakErr := numberAfter(status, "VmHWM:")
	return heap / (1 << 20), peak / (1 << 10), errors.Join(err, heapErr, peakErr)
}

func numberAfter(text []byte, prefix string) (float64, error) {
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strconv.ParseFloat(strings.Fields(rest)[0], 64)
		}
	}
	return 0, fmt.Errorf("no line begins with %q", prefix)
}
