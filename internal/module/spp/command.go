package spp

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	hugePagesDir = "/dev/hugepages"
	vhostClient  = "--vhost-client"
	// baseAddress is where a primary maps its pages, so that secondaries find that range free.
	baseAddress = "0x100000000"
	// rings is the number of ring ports. The CRD's rule for ports has the same number.
	rings = "10"
)

func ctlCommand(string) []string { return []string{"/root/start-spp-ctl.sh"} }

func primaryCommand(primary *v1.Primary) func(vip string) []string {
	return func(vip string) []string {
		return slices.Concat([]string{"spp_primary"}, coresAndMemory(&primary.EAL),
			[]string{"--huge-dir", hugePagesDir, "--base-virtaddr", baseAddress, "--proc-type", "primary"}, vdevs(&primary.EAL),
			[]string{eal.End, "-p", primary.PortMask, "-n", rings, "-s", fmt.Sprint(vip, ":", sppctl.PrimaryPort)}, queueOptions(primary))
	}
}

// queueOptions are sorted, so that another order in the spec restarts nothing.
func queueOptions(primary *v1.Primary) (args []string) {
	for _, q := range slices.SortedFunc(slices.Values(primary.Queues), func(a, b v1.PortQueues) int { return cmp.Compare(a.Port, b.Port) }) {
		args = append(args, flagIf(several(q), "--port-num", strings.TrimPrefix(q.Port, "phy:"), "rxq", fmt.Sprint(q.Rx), "txq", fmt.Sprint(q.Tx))...)
	}
	return args
}

func secondaryCommand(s sppctl.Secondary, options *v1.EAL, more []string) func(vip string) []string {
	idFlag := "--client-id"
	if s.Kind == sppctl.Nfv {
		idFlag = "-n"
	}
	return func(vip string) []string {
		return slices.Concat([]string{"spp_" + string(s.Kind)}, coresAndMemory(options),
			[]string{"--proc-type", "secondary", eal.End, idFlag, strconv.Itoa(s.ID), "-s", fmt.Sprint(vip, ":", sppctl.SecondaryPort)}, more)
	}
}

func (s *Stack) pcapOptions(pcap *v1.Pcap, dirs *capture) []string {
	source := []string{"-c", string(pcap.Port)}
	if p := parsePort(pcap.Port); several(s.queuesOf(p)) {
		source = []string{"-c", p.device, "nq", strconv.Itoa(p.queue)}
	}
	return slices.Concat(source, []string{"--out-dir", dirs.Inside}, flagIf(pcap.FileSize > 0, "--fsize", strconv.FormatInt(pcap.FileSize, 10)))
}

func appCommand(app *v1.App) func(vip string) []string {
	memory := []string{"--proc-type", "secondary"}
	if app.Type == v1.AppVhost {
		memory = []string{"--file-prefix=" + strings.Replace(app.Name, ":", "-", 1), "--base-virtaddr", baseAddress, "--single-file-segments"}
	}
	return func(string) []string {
		return slices.Concat(words(app.Command), []string{eal.CoreMap, app.EAL.Lcores, "-n", "4"}, memory, vdevs(&app.EAL), []string{eal.End}, words(app.Args))
	}
}

func coresAndMemory(options *v1.EAL) []string {
	return append([]string{eal.CoreList, options.Lcores, "-n", "4"}, flagIf(options.SocketMem != "", eal.SocketMem, options.SocketMem)...)
}

func vdevs(options *v1.EAL) (args []string) {
	for _, vdev := range options.Vdevs {
		args = append(args, "--vdev", join(vdev))
	}
	return args
}

func join(vdev v1.Vdev) string { return strings.Join(vdev, ",") }

func flagIf(wanted bool, flag ...string) []string {
	if wanted {
		return flag
	}
	return nil
}

// words splits a list of one, which is how a whole command line is written for networking-spp.
func words(list []string) []string {
	if len(list) == 1 {
		return strings.Fields(list[0])
	}
	return list
}

// capture is where a pcap writes.
type capture struct {
	// Inside is the directory in the container. On the node it is Below, relative to Root.
	Inside, Root, Below string
}

func (s *Stack) captureOf(pcap *v1.Pcap) (*capture, error) {
	root := s.settings.CaptureRoot
	inside, onNode, _ := strings.Cut(pcap.OutDir, ":")
	below := cmp.Or(onNode, path.Join(s.Namespace, s.Name))
	var err error
	if path.IsAbs(below) {
		below, err = filepath.Rel(root, below)
	}
	if err != nil || !filepath.IsLocal(below) {
		return nil, condition.Blocked(v1.ReasonCaptureRoot,
			"%s does not run: its out_dir %.200q is outside %s; choose a directory in there, or have an administrator set SPP_CAPTURE_ROOT", pcap.Name, onNode, root)
	}
	return &capture{Inside: path.Join("/", cmp.Or(inside, "captures")), Root: root, Below: strings.TrimPrefix(path.Join("/", below), "/")}, nil
}
