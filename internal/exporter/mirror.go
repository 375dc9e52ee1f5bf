package exporter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

const (
	mirrorFile = "kubelet.json"
	// mirrorPeriod is how often the files are read anyway, in case a watch misses a change.
	mirrorPeriod = 10 * time.Second
	// mirrorDelay lets the several writes of one admission cause one copy.
	mirrorDelay = 5 * time.Millisecond
	mirrorRetry = 50 * time.Millisecond
)

// mirrored is all that the mirror passes on. It is one file, so that the daemon never reads parts of two copies.
type mirrored struct {
	State *kubelet.State `json:"state,omitempty"`
	// NoState says why State is nil.
	NoState string     `json:"noState,omitempty"`
	Config  configFile `json:"config"`
}

// RunMirror keeps the state directory up to date until ctx ends. Files that it
// cannot read are no reason to stop: the daemon can do without, and reports the cause.
func RunMirror(ctx context.Context, o *MirrorOptions) error {
	m := &mirror{MirrorOptions: o, log: klog.FromContext(ctx), readFile: readOptional}
	mounts := newMounts(m.log, o)
	changed := newSignal()
	// Drop-ins matter only from the kubelet's next start, which makes its socket anew.
	watchFiles(ctx, changed, slices.Concat(m.statePaths(), mounts.masked, []string{o.files.File, socketIn(o.KubeletRoot)}))
	for {
		changed.clear()
		if err := mounts.check(); err != nil {
			return err
		}
		wait, err := m.copy()
		if err != nil {
			return fmt.Errorf("writing to --state-dir: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		case <-changed:
			guard.Sleep(ctx, mirrorDelay)
		}
	}
}

type mirror struct {
	*MirrorOptions
	log          klog.Logger
	readFile     func(path string) ([]byte, error)
	failingSince time.Time
	last         []byte

	stateDenied, configDenied denial
	// config is the last reading, which is kept while reading is denied.
	config configFile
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
	_ = m.configDenied.try(m.readConfig) // the reading has the cause
	out := mirrored{Config: m.config}
	err := m.stateDenied.try(func() (err error) {
		out.State, err = m.readState()
		return err
	})
	switch {
	case errors.Is(err, errChanging):
		return mirrorDelay, nil
	case err == nil:
		m.failingSince = time.Time{}
	case errors.Is(err, fs.ErrPermission):
		out.NoState = "reading the kubelet's state files is denied; " + deniedRemedy
	default:
		// The kubelet may be in the middle of a write, so the last copy is kept for a while.
		m.failingSince = cmp.Or(m.failingSince, time.Now())
		if time.Since(m.failingSince) < settleTime {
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

func (m *mirror) readConfig() (err error) {
	// The kubelet's start is read first, so that the configuration is never older than the start that it names.
	start, _ := kubeletStart(socketIn(m.KubeletRoot))
	m.config, err = m.files.read()
	m.config.KubeletStart = start
	return err
}

var errChanging = errors.New("the state files are changing")

// readState reads the files twice. If both passes agree, all three had that content at the same moment.
func (m *mirror) readState() (*kubelet.State, error) {
	var passes [2][][]byte
	for i := range passes {
		for _, path := range m.statePaths() {
			content, err := m.readFile(path)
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

// readMirror returns no error. If it cannot read the mirror's file, the result gives the cause.
func readMirror(stateDir string) (m mirrored, written bool) {
	lacking := func(cause string) mirrored { return mirrored{NoState: cause, Config: configFile{Problem: cause}} }
	if stateDir == "" {
		return lacking("the kubelet's files are not read; set the group's kubelet.stateFiles to Enabled"), true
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
