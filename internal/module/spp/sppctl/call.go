package sppctl

import (
	"fmt"
	"net/http"
	"net/url"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
)

// Call is one change to a secondary. Calls can be compared with ==.
type Call interface {
	fmt.Stringer
	// request gives the path below that of the process.
	request() (method, path string, body *requestBody)
}

// requestBody has the keys of all requests.
type requestBody struct {
	Action string `json:"action,omitempty"`
	Port   string `json:"port,omitempty"`
	Src    string `json:"src,omitempty"`
	Dst    string `json:"dst,omitempty"`
	Name   string `json:"name,omitempty"`
	Core   *int32 `json:"core,omitempty"`
	Type   string `json:"type,omitempty"`
	Dir    string `json:"dir,omitempty"`
	MAC    string `json:"mac_address,omitempty"`
	// VLAN is a tagging for a port, and a number for a classifier entry.
	VLAN any `json:"vlan,omitempty"`
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// setForwarding starts or stops an nfv.
type setForwarding bool

func (c setForwarding) String() string { return either(bool(c), "start", "stop") + " forwarding" }

func (c setForwarding) request() (string, string, *requestBody) {
	return http.MethodPut, "/forward", &requestBody{Action: either(bool(c), "start", "stop")}
}

// setCapture starts or stops a pcap.
type setCapture bool

func (c setCapture) String() string { return either(bool(c), "start", "stop") + " capturing" }

func (c setCapture) request() (string, string, *requestBody) {
	return http.MethodPut, "/capture", &requestBody{Action: either(bool(c), "start", "stop")}
}

// setPort adds a port to an nfv, or deletes it, which also stops forwarding.
type setPort struct {
	port    string
	present bool
}

func (c setPort) String() string { return either(c.present, "add ", "delete ") + c.port }

func (c setPort) request() (string, string, *requestBody) {
	return http.MethodPut, "/ports", &requestBody{Action: either(c.present, "add", "del"), Port: c.port}
}

// patch replaces the destination of its source.
type patch struct{ src, dst string }

func (c patch) String() string { return "patch " + c.src + " to " + c.dst }

func (c patch) request() (string, string, *requestBody) {
	return http.MethodPut, "/patches", &requestBody{Src: c.src, Dst: c.dst}
}

// resetPatches is the only way to remove a patch from a port that stays.
type resetPatches struct{}

func (resetPatches) String() string { return "reset the patches" }

func (resetPatches) request() (string, string, *requestBody) {
	return http.MethodDelete, "/patches", nil
}

// worker is a component's identity: none of it can change while it runs.
type worker struct {
	name string
	core int32
	kind string
}

func (w worker) path() string { return "/components/" + url.PathEscape(w.name) }

// setWorker starts or stops a component.
type setWorker struct {
	worker
	present bool
}

func (c setWorker) String() string {
	return fmt.Sprintf("%s %s %s on lcore %d", either(c.present, "start", "stop"), c.kind, c.name, c.core)
}

func (c setWorker) request() (string, string, *requestBody) {
	if !c.present {
		return http.MethodDelete, c.path(), nil
	}
	return http.MethodPost, "/components", &requestBody{Name: c.name, Core: &c.core, Type: c.kind}
}

// tagging is sent whole, since spp-ctl wants a pcp even if it is 0.
type tagging struct {
	Operation string `json:"operation"`
	ID        int32  `json:"id"`
	PCP       int32  `json:"pcp"`
}

// The directions of a link.
const (
	rx = "rx"
	tx = "tx"
)

// link is one port of a component.
type link struct {
	worker
	direction, port string
	vlan            tagging
}

// setLink attaches or detaches a port.
type setLink struct {
	link
	present bool
}

func (c setLink) String() string {
	return fmt.Sprintf("%s %s as %s of %s", either(c.present, "attach", "detach"), c.port, c.direction, c.name)
}

func (c setLink) request() (string, string, *requestBody) {
	body := &requestBody{Action: either(c.present, "attach", "detach"), Port: c.port, Dir: c.direction}
	if c.present && c.vlan != (tagging{}) {
		body.VLAN = c.vlan
	}
	return http.MethodPut, c.path() + "/ports", body
}

// entry is a row of the classifier table.
type entry struct {
	kind, mac, port string
	vlan            int32
}

// setEntry adds or deletes an entry.
type setEntry struct {
	entry
	present bool
}

func (c setEntry) String() string {
	return fmt.Sprintf("%s the entry for %s on %s", either(c.present, "add", "delete"), c.mac, c.port)
}

func (c setEntry) request() (string, string, *requestBody) {
	body := &requestBody{Action: either(c.present, "add", "del"), Type: c.kind, MAC: c.mac, Port: c.port}
	if c.kind == v1.ClassifyVLAN {
		body.VLAN = c.vlan
	}
	return http.MethodPut, "/classifier_table", body
}
