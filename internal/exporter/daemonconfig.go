package exporter

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"
)

// sectionKeys maps the keys of a sectioned daemon file, in lower case, to flags. A flag's own name is a key too.
var sectionKeys = map[string]string{
	"global.debug":      "debug",
	"global.verbose":    "v",
	"global.kubeconfig": "kubeconfig",

	"nrtupdater.nopublish":   "no-publish",
	"nrtupdater.oneshot":     "oneshot",
	"nrtupdater.hostname":    "hostname",
	"nrtupdater.patchmode":   "patch-mode",
	"nrtupdater.patchresync": "patch-resync",

	"resourcemonitor.namespace":                   "watch-namespace",
	"resourcemonitor.sysfsroot":                   "sysfs",
	"resourcemonitor.refreshnoderesources":        "refresh-node-resources",
	"resourcemonitor.podsetfingerprint":           "pods-fingerprint",
	"resourcemonitor.podsetfingerprintmethod":     "pods-fingerprint-method",
	"resourcemonitor.podsetfingerprintstatusfile": "pods-fingerprint-status-file",
	"resourcemonitor.exposetiming":                "expose-timing",
	"resourcemonitor.excludeterminalpods":         "exclude-terminal-pods",

	"topologyexporter.podresourcessocketpath": "podresources-socket",
	"topologyexporter.sleepinterval":          "sleep-interval",
	"topologyexporter.podreadinessenable":     "podreadiness",
	"topologyexporter.notifyfilepath":         "notify-file",
	"topologyexporter.maxeventpertimeunit":    "max-events-per-second",
	"topologyexporter.addnrtownerenable":      "add-nrt-owner",
	"topologyexporter.referencecontainer":     "reference-container",
	"topologyexporter.metricsmode":            "metrics-mode",
	"topologyexporter.metricsport":            "metrics-port",
	"topologyexporter.metricsaddress":         "metrics-ip",
	"topologyexporter.metricstls.certsdir":    "metrics-certs-dir",
	"topologyexporter.metricstls.certfile":    "metrics-cert-file",
	"topologyexporter.metricstls.keyfile":     "metrics-key-file",
	"topologyexporter.metricstls.wantcliauth": "metrics-want-cli-auth",
}

// setting is a flag's value from somewhere other than the command line.
type setting struct{ value, origin string }

// readDaemonConfig reads config.yaml and then config.yaml.d/*.yaml, all optional, and returns values by flag.
func readDaemonConfig(f *flag.FlagSet, dir string) (map[string]setting, error) {
	main := filepath.Join(dir, "config.yaml")
	dropIns, err := filesUnder(main+".d", ".yaml")
	if err != nil {
		return nil, err
	}
	values := map[string]setting{}
	for _, file := range append([]string{main}, dropIns...) {
		content, err := readOptional(file)
		if err != nil {
			return nil, err
		}
		var sections map[string]json.RawMessage
		if err := yaml.Unmarshal(content, &sections); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		flatten("", sections, func(key, value string) {
			if name := cmp.Or(sectionKeys[strings.ToLower(key)], key); f.Lookup(name) != nil {
				values[name] = setting{value: value, origin: file + ": " + key}
			} else {
				klog.Background().Info("Ignoring an unknown key", "file", file, "key", key)
			}
		})
	}
	return values, nil
}

// flatten yields each scalar under its dotted path.
func flatten(prefix string, sections map[string]json.RawMessage, yield func(key, value string)) {
	for key, raw := range sections {
		var inner map[string]json.RawMessage
		var text string
		switch {
		case json.Unmarshal(raw, &inner) == nil:
			flatten(prefix+key+".", inner, yield)
		case json.Unmarshal(raw, &text) == nil:
			yield(prefix+key, text)
		default:
			yield(prefix+key, string(raw))
		}
	}
}

// DumpConfig returns the flags' values, but for the named ones, as a daemon file.
func DumpConfig(f *flag.FlagSet, except ...string) string {
	var out strings.Builder
	f.VisitAll(func(option *flag.Flag) {
		if !slices.Contains(except, option.Name) {
			out.WriteString(option.Name + ": " + strconv.Quote(option.Value.String()) + "\n")
		}
	})
	return out.String()
}
