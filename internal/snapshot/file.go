package snapshot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most that a snapshot file may hold, once it is unpacked.
const MaxSize = 2 << 30

// Write stores the snapshot as JSON, packed with gzip if asked.
func (s *Snapshot) Write(w io.Writer, packed bool) error {
	if !packed {
		return json.NewEncoder(w).Encode(s)
	}
	packer := gzip.NewWriter(w)
	return errors.Join(s.Write(packer, false), packer.Close())
}

// Read loads what Write stored, packed or not. The name is for messages.
func Read(name string, r io.Reader) (*Snapshot, error) {
	const remedy = "make one with `kubectl numa gather`"
	s, err := decode(r)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, fmt.Errorf("%s: %w", name, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("%s is cut short; copy it again", name)
	case s.Kind == Kind && s.APIVersion != APIVersion:
		return nil, fmt.Errorf("%s has format %.60q and this plugin reads %q; read it with release %.40q or later", name, s.APIVersion, APIVersion, s.Release)
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s is empty; %s", name, remedy)
	case err != nil:
		return nil, fmt.Errorf("%s is not a snapshot (%w); %s", name, err, remedy)
	case s.Kind != Kind:
		return nil, fmt.Errorf("%s is not a snapshot: its kind is %.60q; %s", name, s.Kind, remedy)
	}
	return s, nil
}

var errTooLarge = fmt.Errorf("a snapshot holds at most %d GiB", MaxSize>>30)

// decode returns as much as it could read, even with an error.
func decode(r io.Reader) (*Snapshot, error) {
	s, buffered := &Snapshot{}, bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return s, err
		}
		r = unpacked
	}
	// PowerShell turns redirected output into UTF-16.
	limited := &io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), N: MaxSize}
	decoder := json.NewDecoder(limited)
	err := decoder.Decode(s)
	if limited.N == 0 {
		return s, errTooLarge
	}
	if err != nil {
		return s, err
	}
	// Reading to the end is also what verifies the gzip checksum.
	switch _, err := decoder.Token(); {
	case err == nil:
		return s, errors.New("more follows its end")
	case !errors.Is(err, io.EOF):
		return s, err
	}
	return s, nil
}
