package placement

import "slices"

// domain is the nodes that have one value of a label. The zero value is every node.
type domain struct{ key, value string }

func (d domain) has(n *Node) bool {
	value, labelled := n.Object.Labels[d.key]
	return d.key == "" || labelled && value == d.value
}

// together finds templates whose pods must all go to one domain of a key, whichever the first of them picks.
func (s *search) together() (key string, pods []*Replicas) {
	wanted := func(r *Replicas) []*Replicas {
		return slices.DeleteFunc(slices.Clone(s.pods), func(other *Replicas) bool { return !r.Query.peers.awaitsFirst(other.Query.Pod) })
	}
	for _, r := range s.pods {
		pods := wanted(r)
		if len(pods) == 0 {
			continue
		}
		key := r.Query.peers.affinity[0].key
		differs := func(other *Replicas) bool {
			return !slices.Equal(wanted(other), pods) || !slices.ContainsFunc(other.Query.peers.affinity, func(t term) bool { return t.key == key })
		}
		if !slices.ContainsFunc(pods, differs) {
			return key, pods
		}
	}
	return "", nil
}

// byDomain groups the nodes that have the label by its value.
func (s *search) byDomain(key string, nodes []int) [][]int {
	var domains [][]int
	index := map[string]int{}
	for _, i := range nodes {
		value, labelled := s.nodes[i].Object.Labels[key]
		if !labelled {
			continue
		}
		if _, seen := index[value]; !seen {
			index[value], domains = len(domains), append(domains, nil)
		}
		domains[index[value]] = append(domains[index[value]], i)
	}
	return domains
}
