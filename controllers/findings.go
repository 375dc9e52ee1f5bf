package controllers

import "github.com/nearside-operator/nearside/internal/operator/condition"

// findings groups nodes by what is wrong with them.
type findings struct {
	order []string
	nodes map[string][]string
}

func (f *findings) add(node, finding string) {
	if f.nodes == nil {
		f.nodes = map[string][]string{}
	}
	if f.nodes[finding] == nil {
		f.order = append(f.order, finding)
	}
	f.nodes[finding] = append(f.nodes[finding], node)
}

func (f *findings) String() string {
	sentences := make([]string, len(f.order))
	for i, finding := range f.order {
		sentences[i] = condition.Names(f.nodes[finding]) + ": " + finding
	}
	return condition.Sentences(sentences)
}
