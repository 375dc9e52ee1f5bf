package sizing

import (
	"container/heap"
	"maps"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

// Small plans depend most on chance, so they get the most runs.
const minRuns, maxRuns, podsInAllRuns = 10, 100, 20_000

// scoring is a way for a scheduler to pick nodes. The lowest score wins.
type scoring int

const (
	emptiest scoring = iota
	fullest
	fewestAlike
	atRandom
	oneAfterAnother
	scorings
)

// run plays one scheduler.
type run struct {
	*nodes
	number int
	random *rand.Rand
	// cpu and memory are positions in a list of amounts.
	cpu, memory int
	// luck has an entry for each node, and bias for each group.
	luck, bias []float64
	// queues has, for each class of the step and each group, the nodes that may have room.
	queues map[*class][]queue
}

// simulate returns the first failure of any run.
func (p *planner) simulate(s size, steps []step) *failure {
	for number := range min(max(podsInAllRuns/max(p.pods, 1), minRuns), maxRuns) {
		if failed := p.newRun(s, number).play(steps); failed != nil {
			return failed
		}
	}
	return nil
}

// example gives each group's nodes after the first run.
func (p *planner) example(s size, steps []step) [][]*placement.Node {
	r := p.newRun(s, 0)
	r.play(steps)
	groups := make([][]*placement.Node, len(p.groups))
	for _, n := range r.all {
		after := *n.layout.node.Started()[0]
		after.Free = maps.Clone(n.group.node.Free)
		for i, name := range p.resources {
			after.Free[name] = n.free[i]
		}
		groups[n.group.index] = append(groups[n.group.index], &after)
	}
	return groups
}

func (p *planner) newRun(s size, number int) *run {
	r := &run{
		number: number, random: rand.New(rand.NewPCG(uint64(number), 0)),
		cpu: slices.Index(p.resources, corev1.ResourceCPU), memory: slices.Index(p.resources, corev1.ResourceMemory),
	}
	r.nodes = p.idleNodes(s, r.choose)
	for range r.all {
		r.luck = append(r.luck, r.random.Float64())
	}
	r.bias = make([]float64, len(p.groups))
	// Every other round of the scorings prefers some groups, as a preferred affinity would.
	for g := range r.bias {
		r.bias[g] = float64(number/int(scorings)%2) * 4 * r.random.Float64()
	}
	return r
}

// choose stands for the kubelet's own choices.
func (r *run) choose(layouts []*layout) *layout { return layouts[r.random.IntN(len(layouts))] }

func (r *run) score(position int, c *class) float64 {
	n := &r.all[position]
	free := func(resource int) float64 { return float64(n.free[resource]) / float64(max(n.group.free[resource], 1)) }
	room, score := (free(r.cpu)+free(r.memory))/2, r.bias[n.group.index]+r.luck[position]/1000
	switch scoring(r.number) % scorings {
	case emptiest:
		return score - room
	case fullest:
		return score + room
	case fewestAlike:
		return score - room + float64(n.counts[c.index])
	case atRandom:
		return score + r.random.Float64()
	default:
		return score + r.luck[position]
	}
}

// play tries a pod that finds no node again after the others of its step, as the scheduler does.
func (r *run) play(steps []step) *failure {
	for position, st := range steps {
		r.queues = map[*class][]queue{}
		for waiting := r.arrivals(st); len(waiting) > 0; {
			before, refused := len(waiting), map[*class]int{}
			waiting = slices.DeleteFunc(waiting, func(c *class) bool {
				if refused[c] == 0 && r.schedule(c) {
					return true
				}
				refused[c]++
				return false
			})
			if len(waiting) == before {
				return r.failure(waiting[0], position, refused[waiting[0]])
			}
		}
	}
	return nil
}

// arrivals has the step's pods with the smallest first, by class in a random order, or all mixed.
func (r *run) arrivals(st step) []*class {
	classes, counts := slices.Clone(r.classes), r.counts(st)
	slices.Reverse(classes)
	if r.number%3 == 1 {
		r.shuffle(classes)
	}
	var pods []*class
	for _, c := range classes {
		pods = append(pods, slices.Repeat([]*class{c}, counts[c.index])...)
	}
	if r.number%3 == 2 {
		r.shuffle(pods)
	}
	return pods
}

func (r *run) shuffle(classes []*class) {
	r.random.Shuffle(len(classes), func(i, j int) { classes[i], classes[j] = classes[j], classes[i] })
}

// schedule looks at all nodes again before it gives up, as one that has refused the class can open to it.
func (r *run) schedule(c *class) bool {
	if r.pick(c) {
		return true
	}
	queues := make([]queue, len(r.groups))
	for i := range r.all {
		if n := &r.all[i]; len(n.group.admit(&n.load, c)) > 0 {
			queues[n.group.index] = append(queues[n.group.index], scored{i, r.score(i, c)})
		}
	}
	for i := range queues {
		heap.Init(&queues[i])
	}
	r.queues[c] = queues
	return r.pick(c)
}

// pick puts a pod on the best node of the queues that takes it.
func (r *run) pick(c *class) bool {
	var closed []*queue
	for {
		q := bestOf(r.queues[c], closed)
		if q == nil {
			return false
		}
		best := &(*q)[0]
		n := &r.all[best.node]
		cause, key := r.rule(n, c)
		if cause != placement.Fits && key != corev1.LabelHostname {
			closed = append(closed, q) // a group's nodes share all other labels
			continue
		}
		if layouts := n.group.admit(&n.load, c); cause == placement.Fits && len(layouts) > 0 {
			r.add(n, c, 1, r.choose(layouts))
			best.score = r.score(best.node, c)
			heap.Fix(q, 0)
			return true
		}
		heap.Pop(q)
	}
}

// bestOf returns the queue with the best node, or nil.
func bestOf(queues []queue, closed []*queue) (best *queue) {
	for i := range queues {
		if q := &queues[i]; len(*q) > 0 && !slices.Contains(closed, q) && (best == nil || (*q)[0].score < (*best)[0].score) {
			best = q
		}
	}
	return best
}

type scored struct {
	node  int
	score float64
}

// queue is a heap.
type queue []scored

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].score < q[j].score }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(item any)     { *q = append(*q, item.(scored)) }

// Pop returns nothing, as its caller has seen the item.
func (q *queue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
