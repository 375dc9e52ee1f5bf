package exporter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	mirrorFile = "kubelet.json"
	// mirrorPeriod is the safety net under the file watches.
	mirrorPeriod = 10 * time.Second
	// mirrorDelay lets the several writes of one admission pass as one.
	mirrorDelay = 5 * time.Millisecond
	mirrorRetry = 50 * time.Millisecond
)

// mirrored is all that the mirror passes on. It is one file, so that the daemon sees one moment.
type mirrored struct {
	State *kubelet.State `json:"state,omitempty"`
	// NoState says why State is nil.
	NoState string     `json:"noState,omitempty"`
	Config  configFile `json:"config"`
}

// configFile is a reading of the kubelet's configuration file and its drop-ins.
type configFile struct {
	Values   *numa.Config `json:"values,omitempty"`
	Modified time.Time    `json:"modified,omitzero"`
	// Problem says why Values is nil.
	Problem string `json:"problem,omitempty"`
}

// RunMirror keeps the state directory up to date until ctx ends. Files that it
// cannot read are no reason to stop: the daemon can do without, and reports the cause.
func RunMirror(ctx context.Context, o *MirrorOptions) error {
	m := &mirror{MirrorOptions: o, log: klog.FromContext(ctx)}
	changed := newSignal()
	// Drop-ins matter only from the kubelet's next start, which makes its socket anew.
	files := map[string]signal{o.ConfigFile: changed, filepath.Join(o.KubeletRoot, "pod-resources", "kubelet.sock"): changed}
	for _, path := range m.statePaths() {
		files[path] = changed
	}
	watchFiles(ctx, files)
	for {
		changed.clear()
		wait, err := m.copy()
		if err != nil {
			return fmt.Errorf("writing to --state-dir: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		case <-changed:
			pause(ctx, mirrorDelay)
		}
	}
}

type mirror struct {
	*MirrorOptions
	log          klog.Logger
	failingSince time.Time
	last         []byte
}

func (m *mirror) statePaths() []string {
	return []string{
		filepath.Join(m.KubeletRoot, kubelet.CPUStateFile),
		filepath.Join(m.KubeletRoot, kubelet.MemoryStateFile),
		filepath.Join(m.DevicePluginsDir, kubelet.DeviceStateFile),
	}
}

// copy writes the mirror's file if it would change, and returns when to try again.
func (m *mirror) copy() (time.Duration, error) {
	state, err := m.readState()
	out := mirrored{State: state, Config: readConfigFile(m.ConfigFile, m.ConfigDir)}
	switch {
	case errors.Is(err, errChanging):
		return mirrorDelay, nil
	case err == nil:
		m.failingSince = time.Time{}
	case errors.Is(err, fs.ErrPermission):
		out.NoState = fmt.Sprintf("%v; on an SELinux node, turn on the node group's custom policy", err)
	default:
		// A half-written file is soon whole; until then the last copy stands.
		if m.failingSince.IsZero() {
			m.failingSince = time.Now()
		}
		if time.Since(m.failingSince) < patience {
			return mirrorRetry, nil
		}
		out.NoState = err.Error()
	}

	content, err := json.Marshal(out)
	if err != nil || bytes.Equal(content, m.last) {
		return mirrorPeriod, err
	}
	if out.NoState != "" {
		m.log.Info("The kubelet's state files cannot be mirrored", "cause", out.NoState)
	}
	m.last = content
	return mirrorPeriod, writeAtomically(filepath.Join(m.StateDir, mirrorFile), content)
}

var errChanging = errors.New("the state files are changing")

// readState reads the files twice. If both passes agree, there was a moment when all three were so.
func (m *mirror) readState() (*kubelet.State, error) {
	var passes [2][][]byte
	for i := range passes {
		for _, path := range m.statePaths() {
			content, err := readOptional(path)
			if err != nil {
				return nil, err
			}
			passes[i] = append(passes[i], content)
		}
	}
	if !slices.EqualFunc(passes[0], passes[1], bytes.Equal) {
		return nil, errChanging
	}
	return kubelet.ParseState(passes[0][0], passes[0][1], passes[0][2])
}

// readMirror never fails: what it cannot read, it explains.
func readMirror(stateDir string) (m mirrored, written bool) {
	lacking := func(cause string) mirrored { return mirrored{NoState: cause, Config: configFile{Problem: cause}} }
	if stateDir == "" {
		return lacking("the mirror of the kubelet's files is turned off"), true
	}
	content, err := readOptional(filepath.Join(stateDir, mirrorFile))
	if err == nil && content == nil {
		return lacking("the mirror has written nothing; check the kubelet-state container"), false
	}
	if err == nil {
		err = json.Unmarshal(content, &m)
	}
	if err != nil {
		return lacking("reading the mirror: " + err.Error()), false
	}
	return m, true
}

func readConfigFile(path, dropInDir string) configFile {
	dropIns, err := filesUnder(dropInDir, ".conf")
	if err != nil {
		return configFile{Problem: err.Error()}
	}
	var file configFile
	var documents [][]byte
	for _, path := range append([]string{path}, dropIns...) {
		info, err := os.Stat(path)
		if err != nil {
			return configFile{Problem: err.Error()}
		}
		content, err := readOptional(path)
		if err != nil {
			return configFile{Problem: err.Error()}
		}
		if info.ModTime().After(file.Modified) {
			file.Modified = info.ModTime()
		}
		documents = append(documents, content)
	}
	values, err := kubelet.ParseConfig(documents...)
	if err != nil || len(bytes.TrimSpace(documents[0])) == 0 {
		// The parser's error could quote the file, which can hold credentials.
		return configFile{Problem: path + " or one of its drop-ins is not a KubeletConfiguration"}
	}
	file.Values = &values
	return file
}
