package launch

import (
	"fmt"
	"slices"
)

// programOf gives the position in c.Programs for each of so many ranks.
func (c *Config) programOf(size int) []int {
	var positions []int
	last := len(c.Programs) - 1
	for i, p := range c.Programs[:last] {
		positions = append(positions, slices.Repeat([]int{i}, p.Ranks)...)
	}
	return append(positions, slices.Repeat([]int{last}, size-len(positions))...)
}

// wrappersOf lists the commands that rank is to start under.
func (c *Config) wrappersOf(rank int) (commands [][]string) {
	for _, w := range c.Wrappers {
		if w.Ranks.Has(rank) {
			commands = append(commands, w.Argv)
		}
	}
	return commands
}

// checkRanks holds the flags that name ranks to a job of so many.
func (c *Config) checkRanks(size int) error {
	if !c.ProfileRanks.Within(size) {
		return fmt.Errorf("-profile-ranks: the job's last rank is %d", size-1)
	}
	if c.StdinRank >= size {
		return fmt.Errorf("-stdin: the job's last rank is %d", size-1)
	}
	if slices.ContainsFunc(c.Wrappers, func(w Wrapper) bool { return !w.Ranks.Within(size) }) {
		return fmt.Errorf("-wrap: the job's last rank is %d", size-1)
	}
	for rank := range size {
		if len(c.wrappersOf(rank)) > 1 {
			return fmt.Errorf("-wrap: rank %d is named twice", rank)
		}
	}
	return nil
}
