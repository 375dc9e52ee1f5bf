package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
	"github.com/nearside-operator/nearside/internal/text"
)

// maxSpare is the most spare nodes of one group, and the most per cent.
const maxSpare = 1000

// byGroup splits values of the form GROUP=VALUE, by the group's position. One without a group has position -1.
func byGroup(values []string, fleet machine.Fleet) (map[int]string, error) {
	var names []string
	for i := range fleet {
		names = append(names, fleet[i].Name)
	}
	split := map[int]string{}
	for _, given := range values {
		group, value := -1, given
		if name, rest, named := strings.Cut(given, "="); named {
			group, value = slices.Index(names, name), rest
			if group < 0 {
				return nil, fmt.Errorf("the fleet has no group %.60q; it has %s", name, text.Some(names, 10))
			}
		}
		if _, twice := split[group]; twice {
			return nil, fmt.Errorf("%.60q repeats an earlier value; give one for a group", given)
		}
		split[group] = value
	}
	return split, nil
}

// parseCosts returns nil if there are none.
func parseCosts(values []string, fleet machine.Fleet) ([]int, error) {
	split, err := byGroup(values, fleet)
	if err != nil || len(split) == 0 {
		return nil, err
	}
	if value, unnamed := split[-1]; unnamed {
		return nil, fmt.Errorf("want GROUP=PRICE, found %.60q", value)
	}
	costs := make([]int, len(fleet))
	for i := range fleet {
		value, given := split[i]
		if !given {
			return nil, fmt.Errorf("group %s has no price; give one for each group", fleet[i].Name)
		}
		costs[i], err = strconv.Atoi(value)
		if err != nil || costs[i] < 1 || costs[i] > sizing.MaxCost {
			return nil, fmt.Errorf("group %s: want a whole number from 1 to %d, in any unit, found %.60q", fleet[i].Name, sizing.MaxCost, value)
		}
	}
	return costs, nil
}

// parseSpares returns nil if there are none. A value without a group is for each that is needed and has none of its own.
func parseSpares(values []string, fleet machine.Fleet) (func(group, needed int) int, error) {
	split, err := byGroup(values, fleet)
	if err != nil || len(split) == 0 {
		return nil, err
	}
	spares := map[int]func(needed int) int{}
	for group, value := range split {
		number, perCent := strings.CutSuffix(value, "%")
		count, err := strconv.Atoi(number)
		if err != nil || count < 0 || count > maxSpare {
			return nil, fmt.Errorf("want a number of nodes or a share such as 10%%, from 0 to %d, found %.60q", maxSpare, value)
		}
		spares[group] = func(needed int) int {
			if perCent {
				return (needed*count + 99) / 100
			}
			return count
		}
	}
	return func(group, needed int) int {
		switch {
		case spares[group] != nil:
			return spares[group](needed)
		case spares[-1] != nil && needed > 0:
			return spares[-1](needed)
		}
		return 0
	}, nil
}
