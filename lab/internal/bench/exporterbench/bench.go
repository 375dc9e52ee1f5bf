package exporterbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubelet/config/v1beta1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const (
	podCount = 250
	// After the node is full, this many pods are replaced.
	replaced  = 50
	burstSize = 10
	// period is the operator's default scan period, and so the delay of an exporter that only polls.
	period = 10 * time.Second

	nic = "example.com/nic"
)

// Row is one measure. Baseline is 0 where the target is absolute.
type Row struct {
	Name           string
	Ours, Baseline float64
	Unit, Target   string
	Met            bool
}

// Run fills a node of 256 CPUs with 250 pods that all hold a CPU and memory,
// replaces some, restarts the exporter and leaves it at rest.
func Run(ctx context.Context) (rows []Row, err error) {
	rig, err := StartRig(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rig.Stop()) }()
	b := &bench{Rig: rig}
	for _, step := range []func(context.Context) error{b.setUp, b.fill, b.scrape, b.measureMemory, b.rest, b.measureMemory, b.measureSize} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	slices.Sort(b.delays)
	p99 := b.delays[int(math.Ceil(0.99*float64(len(b.delays))))-1]
	return []Row{
		{"Exporter: peak resident memory", b.residentMiB, 0, "MiB", "at most 30", b.residentMiB <= 30},
		{"Exporter: API writes over a restart and at rest", float64(b.writes), 0, "writes", "0", b.writes == 0},
		{"Exporter: report size", b.reportKiB, 0, "KiB", "under 32", b.reportKiB < 32},
		{"Exporter: p99 from admission to report", p99.Seconds() * 1000, period.Seconds() * 1000, "ms", "under 1/20 of the polling period", p99 < period/20},
	}, nil
}

type bench struct {
	*Rig
	node     *node.Node
	exporter *corev1.Pod

	delays                 []time.Duration
	residentMiB, reportKiB float64
	writes                 int
}

func (b *bench) setUp(ctx context.Context) (err error) {
	var nics []managers.Device
	for i := range 128 {
		nics = append(nics, managers.Device{ID: fmt.Sprintf("0000:3b:%02x.%d", i/8, i%8), Zones: []int{i % 2}})
	}
	config := StaticConfig("0,64")
	config.MaxPods = 2 * podCount
	b.node, err = b.AddNode(ctx, node.Spec{
		Name: "large", Config: config, Devices: map[string][]managers.Device{nic: nics},
		Machine: managers.Shape{Zones: 2, CoresPerZone: 64, ThreadsPerCore: 2, CoresPerL3: 8, Memory: 512 << 30}.Machine(),
	})
	if err != nil {
		return err
	}
	if b.exporter, err = b.StartExporter(ctx, b.node.Name, Exporter{}); err != nil {
		return err
	}
	return b.awaitReady(ctx, 0)
}

// StaticConfig aligns CPUs and memory in one zone, and reserves the given CPUs and 1Gi in zone 0.
func StaticConfig(reservedCPUs string) *v1beta1.KubeletConfiguration {
	return &v1beta1.KubeletConfiguration{
		TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", MemoryManagerPolicy: "Static",
		ReservedSystemCPUs: reservedCPUs, EvictionHard: map[string]string{"memory.available": "1Gi"},
		ReservedMemory: []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}},
	}
}

func (b *bench) awaitReady(ctx context.Context, restarts int32) error {
	return b.Await(ctx, "the exporter", func(ctx context.Context) error {
		if err := b.Client.Get(ctx, client.ObjectKeyFromObject(b.exporter), b.exporter); err != nil {
			return err
		}
		behind := func(c corev1.ContainerStatus) bool { return c.RestartCount < restarts }
		if !podutil.IsPodReady(b.exporter) || slices.ContainsFunc(b.exporter.Status.ContainerStatuses, behind) {
			return errors.New("its pod is not ready")
		}
		return nil
	})
}

// scrape makes the metrics server's memory count too.
func (b *bench) scrape(ctx context.Context) error {
	token, err := b.ScraperToken(ctx)
	if err != nil {
		return err
	}
	code, _, err := cluster.Scrape(ctx, "https://"+b.exporter.Status.PodIP+":2112", token)
	if err == nil && code != http.StatusOK {
		err = fmt.Errorf("the exporter answers a scrape with status %d", code)
	}
	return err
}

// rest kills both containers, and counts writes from then until two periods after they are back.
func (b *bench) rest(ctx context.Context) error {
	time.Sleep(time.Second)
	before, err := b.Writes(b.node.Name)
	if err != nil {
		return err
	}
	b.node.Kill(node.Exporter)
	if err := b.awaitReady(ctx, 1); err != nil {
		return err
	}
	time.Sleep(2*period + time.Second)
	after, err := b.Writes(b.node.Name)
	b.writes = len(after) - len(before)
	if err != nil {
		return err
	}
	return b.scrape(ctx)
}

// measureMemory takes the kernel's high-water mark of the larger container, which counts the binary's own pages.
func (b *bench) measureMemory(context.Context) error {
	processes := b.node.Processes(node.Exporter)
	if len(processes) != len(b.exporter.Spec.Containers) {
		return errors.New("the exporter is not running")
	}
	for _, p := range processes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		if err != nil {
			return err
		}
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kib float64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return fmt.Errorf("reading the exporter's VmHWM: %w", err)
		}
		b.residentMiB = max(b.residentMiB, kib/1024)
	}
	return nil
}

func (b *bench) measureSize(ctx context.Context) error {
	var object v1alpha2.NodeResourceTopology
	if err := b.Client.Get(ctx, client.ObjectKey{Name: b.node.Name}, &object); err != nil {
		return err
	}
	report, err := numa.Decode(&object)
	if err != nil {
		return err
	}
	if len(report.Pods) != podCount {
		return fmt.Errorf("the report lists %d pods of %d", len(report.Pods), podCount)
	}
	content, err := json.Marshal(&object)
	b.reportKiB = float64(len(content)) / 1024
	return err
}
