package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/text"
)

// label shortens the name that stands for a DeviceClass.
func label(resource corev1.ResourceName) string {
	if class, isClass := strings.CutPrefix(string(resource), resourcev1.ResourceDeviceClassPrefix); isClass {
		return class + " (DRA)"
	}
	return string(resource)
}

func zoneName(id int) string {
	if id == dra.NoZone {
		return "none"
	}
	return strconv.Itoa(id)
}

// printDevices lists a placed pod's DRA devices.
func printDevices(t *plainText, e *answer.Explanation) {
	if len(e.Devices) == 0 {
		return
	}
	rows := [][]string{{"CLAIM", "DRIVER", "DEVICE", "ZONE"}}
	for _, device := range e.Devices {
		zone := dra.NoZone
		if device.Zone != nil {
			zone = *device.Zone
		}
		rows = append(rows, []string{cmp.Or(device.Claim, "(extended resources)"), device.Driver, device.Name, zoneName(zone)})
	}
	t.table(rows)
	if e.DevicesAligned != nil {
		t.gap()
		t.linef("Its DRA devices are %s with its pinned CPUs.", map[bool]string{true: "aligned", false: "not aligned"}[*e.DevicesAligned])
	}
}

// printMisaligned takes the number of pods whose DRA devices are away from their CPUs, and the number of all.
func printMisaligned(t *plainText, verb string, misaligned, all int) {
	if misaligned == 0 {
		return
	}
	who := fmt.Sprintf("%d of the %s", misaligned, text.Count(all, "pod"))
	if all == 1 {
		who = "The pod"
	}
	t.linef("%s %s misaligned, with DRA devices in other zones than the CPUs.", who, verb)
}

func printMisalignedOf(t *plainText, e *answer.Explanation) {
	switch {
	case e.DevicesAligned != nil:
	case e.State != answer.StatePlaced:
		printMisaligned(t, "would be", e.Misaligned, e.Placed)
	case e.Misaligned == 1:
		printMisaligned(t, "is", e.Misaligned, e.Placed)
	default:
		printMisaligned(t, "are", e.Misaligned, e.Placed)
	}
}
