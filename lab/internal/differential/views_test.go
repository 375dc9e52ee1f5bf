package differential

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// views returns what the scheduler could believe of the node. The first is a fresh, exact report.
func (h *history) views() ([]view, error) {
	snapshot := kubelet.Snapshot{
		Node: "node", Machine: h.zones, Config: h.config, Known: h.known,
		List: h.kubelet.List(), Allocatable: h.kubelet.Allocatable(),
	}
	snapshot.NodeCapacity, snapshot.NodeAllocatable = h.kubelet.Resources()
	for _, pod := range h.pods {
		snapshot.Pods = append(snapshot.Pods, h.trimmed[pod.UID])
	}
	exact := snapshot
	var err error
	if exact.State, err = h.readState(); err != nil {
		return nil, err
	}
	first, err := look(reported, &exact)
	if err != nil {
		return nil, err
	}
	if first.report.Inexact != "" {
		return nil, fmt.Errorf("the report is inexact in spite of the state files: %s", first.report.Inexact)
	}
	h.known = first.report.Devices
	views := []view{first}
	if h.replayed != nil {
		views = append(views, view{kind: replayed, node: h.replayed})
	}
	if h.chance(30) {
		if lostMemory(first.report, first.node) {
			h.tally.lost++
			return views, nil
		}
		blind, err := look(bounded, &snapshot)
		return append(views, blind), err
	}
	return views, nil
}

// lostMemory detects a fault of the memory manager. Releasing a block that spans
// zones can leave bytes charged to the wrong zone, which only its state file shows.
func lostMemory(r *numa.Report, swept *numa.Node) bool {
	var blocks []numa.Share
	for _, pod := range r.Pods {
		for _, container := range pod.Containers {
			if !pod.Ended {
				blocks = append(blocks, container.Memory...)
			}
		}
	}
	for _, zone := range r.Zones {
		if misplaced(zone, blocks, swept) {
			return true
		}
		group := numa.MaskOf(zone.ID)
		for _, block := range blocks {
			if block.Zones.Has(zone.ID) {
				group |= block.Zones
			}
		}
		unexplained := map[corev1.ResourceName]int64{}
		for _, member := range r.Zones {
			for _, memory := range member.Memory {
				if group.Has(member.ID) {
					unexplained[memory.Type] += memory.Allocatable - swept.Free(memory.Type, member.ID)
				}
			}
		}
		for _, block := range blocks {
			if block.Zones&group != 0 {
				unexplained[block.Resource] -= block.Amount
			}
		}
		for _, bytes := range unexplained {
			if bytes != 0 {
				return true
			}
		}
	}
	return false
}

// misplaced reports whether a zone has less in use than the blocks that are in it alone, or more than all that touch it.
func misplaced(zone numa.Zone, blocks []numa.Share, swept *numa.Node) bool {
	for _, memory := range zone.Memory {
		var least, most int64
		for _, block := range blocks {
			if block.Resource != memory.Type || !block.Zones.Has(zone.ID) {
				continue
			}
			most += block.Amount
			if block.Zones.Width() == 1 {
				least += block.Amount
			}
		}
		if used := memory.Allocatable - swept.Free(memory.Type, zone.ID); used < least || used > most {
			return true
		}
	}
	return false
}

func look(kind viewKind, snapshot *kubelet.Snapshot) (view, error) {
	report, err := snapshot.Report()
	if err != nil {
		return view{}, err
	}
	node, err := numa.AsPublished(report)
	return view{kind, node, report}, err
}

func (h *history) readState() (*kubelet.State, error) {
	var files [3][]byte
	for i, name := range []string{managers.CPUStateFile, managers.MemoryStateFile, managers.DeviceStateFile} {
		var err error
		if files[i], err = os.ReadFile(filepath.Join(h.kubelet.Dir(), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return kubelet.ParseState(files[0], files[1], files[2])
}

func describe(exact, judged *numa.Report) string {
	text, _ := json.Marshal(exact)
	if judged = cmp.Or(judged, exact); judged != exact {
		pods, _ := json.Marshal(judged.Pods)
		return fmt.Sprintf("report: %s\npods as bounded: %s", text, pods)
	}
	return fmt.Sprintf("report: %s", text)
}
