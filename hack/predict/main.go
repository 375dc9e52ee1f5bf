// Predict reads recorded nodes and pods on standard input, one JSON object a
// line, and prints the verdict for each. It takes the product's own path: the
// exporter's code builds the NodeResourceTopology, and the model decodes it and
// judges the pod. docs/model.md has the format.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nearside-operator/nearside/internal/numa"
)

type prediction struct {
	Name   string           `json:"name"`
	Admit  bool             `json:"admit"`
	Reason string           `json:"reason,omitempty"`
	Zones  map[string][]int `json:"zones,omitempty"`
}

func main() {
	noStateFiles := flag.Bool("no-state-files", false, "ignore the kubelet's state files, as an exporter that cannot read them does")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "predict: takes no arguments; give the cases on standard input")
		os.Exit(2)
	}
	out := bufio.NewWriter(os.Stdout)
	if err := errors.Join(run(os.Stdin, out, !*noStateFiles), out.Flush()); err != nil {
		fmt.Fprintln(os.Stderr, "predict:", err)
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer, stateFiles bool) error {
	cases := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	predictions := json.NewEncoder(out)
	for n := 1; ; n++ {
		var c admissionCase
		if err := cases.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("case %d: %w; give one uncompressed JSON object a line", n, err)
		}
		p, err := predict(&c, stateFiles)
		if err != nil {
			return fmt.Errorf("case %d (%q): %w", n, c.Name, err)
		}
		if err := predictions.Encode(p); err != nil {
			return err
		}
	}
}

func predict(c *admissionCase, stateFiles bool) (prediction, error) {
	if len(c.Pod.Spec.Containers) == 0 {
		return prediction{}, errors.New("pod has no containers")
	}
	snapshot, err := c.Node.snapshot(c.Name, stateFiles)
	if err != nil {
		return prediction{}, err
	}
	report, err := snapshot.Report()
	if err != nil {
		return prediction{}, err
	}
	node, err := numa.AsPublished(report)
	if err != nil {
		return prediction{}, err
	}
	verdict := node.Judge(numa.NewPod(&c.Pod).Unconstrained())
	p := prediction{Name: c.Name, Admit: verdict.Cause == numa.Fits, Reason: verdict.Reason, Zones: map[string][]int{}}
	for _, container := range verdict.Containers {
		if container.Zones != 0 {
			p.Zones[container.Name] = container.Zones.IDs()
		}
	}
	return p, nil
}
