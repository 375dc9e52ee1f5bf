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

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Limits on a snapshot file. Package limits has those on its content.
const (
	// MaxSize is the most that it may hold, once it is unpacked.
	MaxSize = 2 << 30
	// MaxPacking is how many times its size a packed file may unpack to, past the first freelyUnpacked bytes.
	// Deflate does better than about 200 only on runs of a few bytes.
	MaxPacking     = 250
	freelyUnpacked = 16 << 20
	// MaxPodsPerNode limits the pods of one node that have not ended, which the advisor compares in pairs.
	MaxPodsPerNode = 5000
)

// Write stores the snapshot as JSON, packed with gzip if asked.
func (s *Snapshot) Write(w io.Writer, packed bool) error {
	if !packed {
		return json.NewEncoder(w).Encode(s)
	}
	packer := gzip.NewWriter(w)
	if err := s.Write(packer, false); err != nil {
		return err
	}
	return packer.Close()
}

// Read loads what Write stored, packed or not. The name is for messages.
func Read(name string, r io.Reader) (*Snapshot, error) {
	const remedy = "make one with `kubectl numa gather`"
	s, err := decode(r)
	switch {
	case errors.Is(err, errRefused):
		return nil, fmt.Errorf("%s %w; %s", name, err, remedy)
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

var errRefused = errors.New("is refused as a snapshot")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errRefused, fmt.Sprintf(format, args...))
}

// stored is a snapshot whose reports are read leniently.
type stored struct {
	Snapshot
	Topologies []numa.Topology `json:"nodeResourceTopologies"`
}

// decode returns as much as it could read, even with an error.
func decode(r io.Reader) (*Snapshot, error) {
	var file stored
	s := &file.Snapshot
	data, err := unpack(r)
	if err != nil {
		return s, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return s, io.EOF
	}
	if err := limits.CheckDecoding(data, &file); err != nil {
		return s, refuse("%v", err)
	}
	if err := json.Unmarshal(data, &file); err != nil {
		// Unlike a Decoder, which would copy the data, Unmarshal has no error value for this.
		if err.Error() == "unexpected end of JSON input" {
			return s, io.ErrUnexpectedEOF
		}
		return s, err
	}
	for i := range file.Topologies {
		s.AddTopology(&file.Topologies[i])
	}
	file.Topologies = nil
	return s, s.checkPodsPerNode()
}

func (s *Snapshot) checkPodsPerNode() error {
	counts := map[string]int{}
	for i := range s.Pods {
		node := s.Pods[i].Spec.NodeName
		if node == "" || podinfo.Ended(&s.Pods[i]) {
			continue
		}
		counts[node]++
		if counts[node] > MaxPodsPerNode {
			return refuse("node %.100q has more than %d pods that have not ended", node, MaxPodsPerNode)
		}
	}
	return nil
}

// unpack returns a file's text in UTF-8.
func unpack(r io.Reader) ([]byte, error) {
	file := &countingReader{Reader: r}
	buffered := bufio.NewReader(file)
	r = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		r = unpacked
	}
	// PowerShell turns redirected output into UTF-16.
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return io.ReadAll(&limitedText{countingReader: countingReader{Reader: text}, file: file})
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.count += int64(n)
	return n, err
}

// limitedText fails as soon as the text is too large, by itself or for the part of the file that it came from.
type limitedText struct {
	countingReader
	file *countingReader
}

func (r *limitedText) Read(buffer []byte) (int, error) {
	n, err := r.countingReader.Read(buffer)
	switch {
	case r.count > MaxSize:
		return n, refuse("it holds more than %d GiB", MaxSize>>30)
	case r.count > freelyUnpacked+MaxPacking*r.file.count:
		return n, refuse("it unpacks to more than %d times its size", MaxPacking)
	}
	return n, err
}
