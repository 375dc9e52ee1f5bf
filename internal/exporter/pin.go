package exporter

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"time"
)

const pinFile = "pin.json"

// pin is the init container's copy of the kubelet's certificate. It lasts as long as the pod.
type pin struct {
	// Certificates are in DER. There are none for a kubelet that does not sign its own.
	Certificates [][]byte `json:"certificates,omitempty"`
	// KubeletStart names the kubelet's run in which the copy was made. It is zero if that is not known.
	KubeletStart time.Time `json:"kubeletStart,omitzero"`
	// Presented is what the kubelet presented when the copy was new, whether or not the two match. The daemon adds it.
	Presented []byte `json:"presented,omitempty"`
}

// readPin returns an empty pin, which trusts nothing, if there is none to read.
func readPin(dir string) pin {
	if dir == "" {
		return pin{}
	}
	var p pin
	content, err := readOptional(filepath.Join(dir, pinFile))
	if err != nil || json.Unmarshal(content, &p) != nil {
		return pin{}
	}
	return p
}

func (p pin) write(dir string) error {
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return writeAtomically(filepath.Join(dir, pinFile), content)
}

// pinIsOutdated reports whether the kubelet's certificate may have changed since the copy was made.
// A new copy is never outdated, so one that does not match does not get its pod replaced again.
func pinIsOutdated(dir string, presented []byte, kubeletStart time.Time) bool {
	p := readPin(dir)
	if p.Presented != nil {
		return !bytes.Equal(p.Presented, presented)
	}
	if !p.KubeletStart.IsZero() && !p.KubeletStart.Equal(kubeletStart) {
		return true
	}
	if dir != "" {
		p.Presented = presented
		_ = p.write(dir) // without this record, the kubelet's next start still shows a change
	}
	return false
}
