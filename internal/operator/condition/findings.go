package condition

// Findings groups nodes by what is wrong with them. The zero value has none.
type Findings struct {
	order []string
	nodes map[string][]string
}

// Add notes a finding about a node.
func (f *Findings) Add(node, finding string) {
	if f.nodes == nil {
		f.nodes = map[string][]string{}
	}
	if f.nodes[finding] == nil {
		f.order = append(f.order, finding)
	}
	f.nodes[finding] = append(f.nodes[finding], node)
}

// Any reports whether there is a finding.
func (f *Findings) Any() bool { return len(f.order) > 0 }

func (f *Findings) String() string {
	sentences := make([]string, len(f.order))
	for i, finding := range f.order {
		sentences[i] = Names(f.nodes[finding]) + ": " + finding
	}
	return Sentences(sentences)
}
