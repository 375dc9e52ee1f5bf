package doctor

import (
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
)

// checkCordons looks at every node, since a plan can cordon one that is in no node group.
func checkCordons(e *exam) {
	const remedy = "run `kubectl uncordon NODE`, or `kubectl numa defrag --apply` again, which does that first"
	for _, n := range e.cluster.Nodes {
		var f *answer.Finding
		switch mark, ours := cordon.MarkOf(n.Object); {
		case !ours:
			continue
		case mark.Expired(e.Taken.Time):
			f = e.finding(answer.Failure, "cordon_left", "a run of `kubectl numa defrag --apply` was killed, and has left nodes cordoned", remedy)
		default:
			f = e.finding(answer.Warning, "cordon_held", "a run of `kubectl numa defrag --apply` has nodes cordoned, and was alive seconds ago", "if it has ended, "+remedy)
		}
		f.Nodes = append(f.Nodes, n.Name)
	}
}
