package sppctltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
)

// commandRoutes turn requests into the text commands of a process.
var commandRoutes = []struct {
	kinds        []string
	method, path string
	translate    func(*form) string
}{
	{[]string{"nfv"}, http.MethodPut, "/forward", forward},
	{[]string{"nfv"}, http.MethodPut, "/ports", func(f *form) string { return f.text("action", "add|del") + " " + f.text("port", anyPort) }},
	{[]string{"nfv"}, http.MethodPut, "/patches", func(f *form) string { return "patch " + f.text("src", anyPort) + " " + f.text("dst", anyPort) }},
	{[]string{"nfv"}, http.MethodDelete, "/patches", fixed("patch reset")},
	{[]string{"vf", "mirror"}, http.MethodPost, "/components", startComponent},
	{[]string{"vf", "mirror"}, http.MethodDelete, "/components/{name}", func(f *form) string { return "component stop " + f.request.PathValue("name") }},
	{[]string{"vf", "mirror"}, http.MethodPut, "/components/{name}/ports", componentPort},
	{[]string{"vf"}, http.MethodPut, "/classifier_table", classify},
	{[]string{"pcap"}, http.MethodPut, "/capture", func(f *form) string { return f.text("action", "start|stop") }},
}

const anyPort = `(phy|vhost|ring|pcap|nullpmd|tap|memif|pipe):\d+(nq\d+)?`

// errInvalid is documented as a 400, but comes out as a 500.
var errInvalid = errors.New("invalid value")

// form reads the body of a request, and keeps the first fault.
type form struct {
	request *http.Request
	values  map[string]json.RawMessage
	err     error
}

func (f *form) read(key string, into any) {
	if f.values[key] == nil {
		f.err = cmp.Or[error](f.err, httpError{http.StatusBadRequest, "key(" + key + ") required."})
	} else if json.Unmarshal(f.values[key], into) != nil {
		f.err = cmp.Or(f.err, errInvalid)
	}
}

func (f *form) text(key, pattern string) (value string) {
	f.read(key, &value)
	if !regexp.MustCompile("^(" + pattern + ")$").MatchString(value) {
		f.err = cmp.Or(f.err, errInvalid)
	}
	return value
}

func (f *form) number(key string) (value int) {
	f.read(key, &value)
	return value
}

func fixed(command string) func(*form) string { return func(*form) string { return command } }

func forward(f *form) string {
	if f.values["action"] == nil {
		f.err = errInvalid
	}
	if f.text("action", ".*") == "start" {
		return "forward"
	}
	return "stop"
}

func startComponent(f *form) string {
	return fmt.Sprintf("component start %s %d %s", f.text("name", ".*"), f.number("core"), f.text("type", "forward|merge|classifier|mirror"))
}

func componentPort(f *form) string {
	action := map[string]string{"attach": "add", "detach": "del"}[f.text("action", "attach|detach")]
	command := fmt.Sprintf("port %s %s %s %s", action, f.text("port", anyPort), f.text("dir", "rx|tx"), f.request.PathValue("name"))
	if action != "add" || f.values["vlan"] == nil {
		return command
	}
	vlan := &form{}
	f.read("vlan", &vlan.values)
	switch vlan.text("operation", "add|del|none") {
	case "add":
		command += fmt.Sprintf(" add_vlantag %d %d", vlan.number("id"), vlan.number("pcp"))
	case "del":
		command += " del_vlantag"
	}
	if vlan.err != nil {
		f.err = cmp.Or(f.err, errInvalid)
	}
	return command
}

func classify(f *form) string {
	action, kind := f.text("action", "add|del"), f.text("type", "mac|vlan")
	mac, port := f.text("mac_address", `default|([[:xdigit:]]{2}:){5}[[:xdigit:]]{2}`), f.text("port", anyPort)
	if kind == "vlan" {
		kind = fmt.Sprint("vlan ", f.number("vlan"))
	}
	return fmt.Sprintf("classifier_table %s %s %s %s", action, kind, mac, port)
}
