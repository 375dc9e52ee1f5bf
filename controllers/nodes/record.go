package nodes

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// When another writer changes a label, the Node is looked up again at once. If that repeats, the label
// is left alone for a pause that grows between these bounds, until it has been undisturbed for calmTime.
const (
	firstPause, longestPause = time.Minute, 24 * time.Hour
	pauseGrowth              = 4
	calmTime                 = 10 * time.Minute
)

// nodeRecord is what a labeller knows of one Node. Only that Node's reconcile touches it.
type nodeRecord struct {
	// uid makes a Node that takes over a name or an instance start afresh.
	uid types.UID

	answer
	// asked is when the answer's look-up began, and since when the source first gave these labels.
	asked, since, expires time.Time

	// inPlace are the wanted labels that the Node had after the last reconcile.
	inPlace map[string]string
	// disputes are by the key of a label that another writer has changed.
	disputes map[string]dispute
	// written is the Node's resource version after our last write.
	written string
	// reported has the time at which each message was last an event.
	reported map[string]time.Time
}

type dispute struct {
	pause time.Duration
	// until is the end of the pause. Only a look-up from then on can bring the label back.
	until time.Time
}

func newNodeRecord(uid types.UID) *nodeRecord {
	return &nodeRecord{uid: uid, inPlace: map[string]string{}, disputes: map[string]dispute{}, reported: map[string]time.Time{}}
}

// learn takes the answer of a look-up that began at asked.
func (r *nodeRecord) learn(a answer, asked, now time.Time, refreshPeriod time.Duration) {
	if r.since.IsZero() || !maps.Equal(a.labels, r.labels) {
		r.since = now
	}
	// All answers expire together, so that a refresh fills its batches.
	r.answer, r.asked, r.expires = a, asked, asked.Truncate(refreshPeriod).Add(refreshPeriod)
}

// noticeChanges opens a dispute for each label that is no longer in place.
func (r *nodeRecord) noticeChanges(labels map[string]string, now time.Time) {
	maps.DeleteFunc(r.disputes, func(_ string, d dispute) bool { return now.Sub(d.until) > calmTime })
	for key, value := range r.inPlace {
		if have, present := labels[key]; present && have == value {
			continue
		}
		delete(r.inPlace, key)
		d, repeated := r.disputes[key]
		if repeated {
			d.pause = min(max(firstPause, pauseGrowth*d.pause), longestPause)
		}
		d.until = now.Add(d.pause)
		r.disputes[key] = d
	}
}

// noteInPlace remembers which of the wanted labels are among these.
func (r *nodeRecord) noteInPlace(labels map[string]string) {
	for key, value := range r.labels {
		if have, present := labels[key]; present && have == value {
			r.inPlace[key] = value
		}
	}
}

func (r *nodeRecord) isPaused(key string) bool { return r.disputes[key].until.After(r.asked) }

func (r *nodeRecord) mayAdd(key string) bool {
	return !r.isPaused(key) && !slices.Contains(r.extraRoles, key)
}

// nextLookUp is when the answer expires, or a pause ends.
func (r *nodeRecord) nextLookUp() time.Time {
	next := r.expires
	for key, d := range r.disputes {
		if r.isPaused(key) && d.until.Before(next) {
			next = d.until
		}
	}
	return next
}

// isNews reports whether a message is worth an event: it is new, or its last event will expire soon.
func (r *nodeRecord) isNews(message string, now time.Time) bool {
	const repeatAfter = 30 * time.Minute
	maps.DeleteFunc(r.reported, func(_ string, at time.Time) bool { return now.Sub(at) > repeatAfter })
	if _, known := r.reported[message]; known {
		return false
	}
	r.reported[message] = now
	return true
}
