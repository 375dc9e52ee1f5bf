// Package simplex solves linear programs that have few rows and many sparse columns, by the revised simplex method.
//
// The programs of package sizing have thousands of columns and many degenerate
// vertices. Gonum's solver takes only dense matrices of full rank.
package simplex

import (
	"math"
	"slices"
)

// Sense is how a row's sum compares with its bound.
type Sense int

// The senses.
const (
	AtMost Sense = iota
	Exactly
	AtLeast
)

// Row is a constraint. Its bound must not be negative.
type Row struct {
	Sense Sense
	Bound float64
}

// Column is a variable that cannot be negative. Neither can its cost.
type Column struct {
	Cost    float64
	Entries []Entry
}

// Entry is a variable's factor in one row.
type Entry struct {
	Row    int
	Factor float64
}

// Outcome says how the search ended.
type Outcome int

// The outcomes.
const (
	Optimal Outcome = iota
	Infeasible
	// GaveUp means that rounding errors or the limit on pivots ended the search.
	GaveUp
)

// Solution has a cost and values if its outcome is Optimal.
type Solution struct {
	Outcome Outcome
	Cost    float64
	// Values has an entry for each column.
	Values []float64
	// Work counts the numbers that the search looked at.
	Work int
}

const (
	// Smaller numbers are taken for rounding errors, in a pivot and in a cost.
	pivotTolerance, costTolerance = 1e-9, 1e-7
	// infeasibleFrom is the least shortfall that shows a program to have no solution.
	infeasibleFrom = 1e-5
	// After maxStalls pivots without a gain, Bland's rule takes over, which cannot cycle.
	maxStalls    = 30
	pivotsPerRow = 200
)

type solver struct {
	// columns has the program's own, then the slacks, and from artificial on those that only give a first basis.
	columns    []Column
	artificial int
	// basis has a column for each row, values its value, and inverse the inverse of their matrix.
	basis   []int
	values  []float64
	inverse [][]float64
	work    int
}

// Minimize finds the values of least cost that satisfy all rows.
func Minimize(rows []Row, columns []Column) Solution {
	s := newSolver(rows, columns)
	shortfall := func(column int) float64 {
		if column >= s.artificial {
			return 1
		}
		return 0
	}
	cost := func(column int) float64 { return s.columns[column].Cost }
	if !s.minimize(shortfall, false) {
		return Solution{Outcome: GaveUp, Work: s.work}
	}
	if s.total(shortfall) > infeasibleFrom {
		return Solution{Outcome: Infeasible, Work: s.work}
	}
	if !s.minimize(cost, true) {
		return Solution{Outcome: GaveUp, Work: s.work}
	}
	values := make([]float64, len(columns))
	for row, column := range s.basis {
		if column < len(columns) {
			values[column] = s.values[row]
		}
	}
	return Solution{Outcome: Optimal, Cost: s.total(cost), Values: values, Work: s.work}
}

func newSolver(rows []Row, columns []Column) *solver {
	s := &solver{columns: slices.Clone(columns), basis: make([]int, len(rows))}
	for i, row := range rows {
		s.values, s.inverse = append(s.values, row.Bound), append(s.inverse, make([]float64, len(rows)))
		s.inverse[i][i] = 1
		switch row.Sense {
		case AtMost:
			s.basis[i] = s.addUnit(i, 1)
		case AtLeast:
			s.addUnit(i, -1)
		case Exactly:
		}
	}
	s.artificial = len(s.columns)
	for i, row := range rows {
		if row.Sense != AtMost {
			s.basis[i] = s.addUnit(i, 1)
		}
	}
	return s
}

func (s *solver) addUnit(row int, factor float64) (column int) {
	s.columns = append(s.columns, Column{Entries: []Entry{{row, factor}}})
	return len(s.columns) - 1
}

func (s *solver) total(cost func(int) float64) (sum float64) {
	for row, column := range s.basis {
		sum += cost(column) * s.values[row]
	}
	return sum
}

// minimize reports whether it reached the optimum. Once feasible, it keeps the artificial columns at zero.
func (s *solver) minimize(cost func(int) float64, feasible bool) bool {
	stalls := 0
	for range pivotsPerRow * (len(s.basis) + 1) {
		entering := s.entering(cost, stalls > maxStalls)
		if entering < 0 {
			return true
		}
		direction := s.direction(entering)
		row, step := s.leaving(direction, feasible)
		if row < 0 {
			return false
		}
		stalls++
		if step > pivotTolerance {
			stalls = 0
		}
		s.pivot(row, entering, direction, step)
	}
	return false
}

// entering returns the column that lowers the cost fastest, or with first set the first that lowers it, or -1.
func (s *solver) entering(cost func(int) float64, first bool) int {
	prices := make([]float64, len(s.basis))
	for row, column := range s.basis {
		if c := cost(column); c != 0 {
			addTimes(prices, s.inverse[row], c)
		}
	}
	s.work += s.artificial + len(s.basis)*len(s.basis)/8
	best, most := -1, costTolerance
	for i, column := range s.columns[:s.artificial] {
		gain := -cost(i)
		for _, e := range column.Entries {
			gain += prices[e.Row] * e.Factor
		}
		if gain > most && !slices.Contains(s.basis, i) {
			best, most = i, gain
			if first {
				break
			}
		}
	}
	return best
}

// direction is how much each value of the basis falls for one unit of the column.
func (s *solver) direction(column int) []float64 {
	direction := make([]float64, len(s.basis))
	for row := range direction {
		for _, e := range s.columns[column].Entries {
			direction[row] += s.inverse[row][e.Row] * e.Factor
		}
	}
	return direction
}

// leaving returns the row whose value reaches zero first, and after how many units, or -1.
func (s *solver) leaving(direction []float64, feasible bool) (row int, step float64) {
	row = -1
	for i, falls := range direction {
		if feasible && s.basis[i] >= s.artificial && math.Abs(falls) > pivotTolerance {
			return i, 0
		}
		if falls <= pivotTolerance {
			continue
		}
		units := max(s.values[i], 0) / falls
		if row < 0 || units < step || units == step && s.basis[i] < s.basis[row] {
			row, step = i, units
		}
	}
	return row, step
}

func (s *solver) pivot(row, column int, direction []float64, step float64) {
	for i := range s.inverse[row] {
		s.inverse[row][i] /= direction[row]
	}
	for i, falls := range direction {
		if i != row && falls != 0 {
			addTimes(s.inverse[i], s.inverse[row], -falls)
			s.values[i] -= step * falls
		}
	}
	s.basis[row], s.values[row] = column, step
}

func addTimes(to, from []float64, times float64) {
	for i, value := range from {
		to[i] += times * value
	}
}
