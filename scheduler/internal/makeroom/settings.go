package makeroom

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

const (
	// maxMovesPerPlan bounds the search, and maxMovesPerHour keeps the record of moves within a ConfigMap.
	maxMovesPerPlan, maxMovesPerHour = 6, 5000
	defaultDeadline, maxDeadline     = 10 * time.Minute, 24 * time.Hour
)

// settings are [v1.MakeRoom] with its defaults.
type settings struct {
	mode            v1.MakeRoomMode
	after, deadline time.Duration
	perPlan         int
	limits          room.Limits
}

func settingsOf(spec *v1.MakeRoom) (settings, error) {
	or := func(given *metav1.Duration, fallback time.Duration) time.Duration {
		return cmp.Or(given, &metav1.Duration{Duration: fallback}).Duration
	}
	s := settings{
		mode: spec.Mode, after: spec.AfterOrDefault(), deadline: or(spec.Deadline, defaultDeadline), perPlan: int(cmp.Or(spec.MaxMovesPerPlan, 4)),
		limits: room.Limits{
			MinAge: or(spec.MinPodAge, 10*time.Minute), PerHour: int(cmp.Or(spec.MaxMovesPerHour, 10)), PerOwner: int(cmp.Or(spec.MaxMovesPerOwner, 2)),
		},
	}
	s.limits.MaxGrace = max(s.deadline, defaultDeadline)
	switch {
	case s.mode != v1.MakeRoomHold && s.mode != v1.MakeRoomSuggest && s.mode != v1.MakeRoomMove:
		return s, fmt.Errorf("mode is %q; use Hold, Suggest, Move or Disabled", s.mode)
	case s.after < 0 || s.limits.MinAge < 0:
		return s, errors.New("after and minPodAge cannot be negative")
	case s.deadline <= 0 || s.deadline > maxDeadline:
		return s, fmt.Errorf("deadline is %v; use a duration above 0, up to 24h", s.deadline)
	case s.perPlan < 0 || s.perPlan > maxMovesPerPlan:
		return s, fmt.Errorf("maxMovesPerPlan is %d; use 1 to %d", s.perPlan, maxMovesPerPlan)
	case s.limits.PerHour < 0 || s.limits.PerHour > maxMovesPerHour || s.limits.PerOwner < 0:
		return s, fmt.Errorf("maxMovesPerHour and maxMovesPerOwner must be from 1 to %d", maxMovesPerHour)
	}
	return s, nil
}

// tick is how often the caches are looked at.
func (s settings) tick() time.Duration {
	return min(max(s.after/2, 25*time.Millisecond), 500*time.Millisecond)
}

// retry is the pause before a pod that got no plan is planned for again.
func (s settings) retry() time.Duration { return min(max(s.after, 100*time.Millisecond), time.Minute) }

// patience is how long a plan may fail its check while budgets, reports and gangs catch up with the last step.
func (s settings) patience() time.Duration { return min(s.deadline, 30*time.Second) }
