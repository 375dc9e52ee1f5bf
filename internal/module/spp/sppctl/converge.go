package sppctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
)

// maxRounds allows for a call that undoes more than it should, as deleting a port can.
const maxRounds = 3

// Result is how far a secondary came.
type Result struct {
	// Response is the last state that was read.
	Response *v1.Response
	// Sent are the calls that were made, and Left those that the last state still needs.
	Sent, Left []Call
	// Refusal is the first refusal that spp-ctl reported in the last round.
	Refusal error
}

// Converge takes a secondary from the state that was just read to the wanted one. It reads back after
// each round of calls, and stops when one changes nothing. An error means that the state is unknown.
func (c Client) Converge(ctx context.Context, s Secondary, from *v1.Response, want State) (Result, error) {
	r := Result{Response: from, Left: Plan(s.Kind, Observed(from), want)}
	var tried []Call
	for round := 0; round < maxRounds && len(r.Left) > 0 && !slices.Equal(r.Left, tried); round++ {
		tried, r.Refusal = r.Left, nil
		// The calls after a refused one are still made: they may restore what earlier ones took away.
		for _, call := range tried {
			r.Sent = append(r.Sent, call)
			if err := c.Send(ctx, s, call); errors.Is(err, ErrRefused) || errors.Is(err, ErrDead) {
				r.Refusal = cmp.Or(r.Refusal, fmt.Errorf("%s: %w", call, err))
			} else if err != nil {
				return r, fmt.Errorf("%s: %w", call, err)
			}
		}
		response, err := c.Get(ctx, s)
		if err != nil {
			return r, err
		}
		r.Response, r.Left = response, Plan(s.Kind, Observed(response), want)
	}
	return r, nil
}

// Retire drains a secondary, so that it lets go of its rings and sockets, and tells it to exit.
func (c Client) Retire(ctx context.Context, s Secondary) error {
	response, err := c.Get(ctx, s)
	if err != nil {
		return err
	}
	if _, err := c.Converge(ctx, s, response, State{}); err != nil {
		return err
	}
	return c.do(ctx, http.MethodDelete, s.path(), nil, nil)
}
