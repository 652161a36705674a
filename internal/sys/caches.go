package sys

import (
	"io/fs"
	"os"
	"slices"
)

// Caches takes the CPUs of each of some processes. It returns a number for each,
// which is equal for those that are confined to one last-level cache, and 0 for any that is not.
func Caches(cpus [][]int) []int { return caches(os.DirFS("/"), cpus) }

func caches(root fs.FS, cpus [][]int) []int {
	numbers, ofCPU := map[string]int{"": 0}, map[int]int{}
	cacheOf := func(cpu int) int {
		if _, known := ofCPU[cpu]; !known {
			sharers := L3.of(root, cpu)
			if _, known := numbers[sharers]; !known {
				numbers[sharers] = len(numbers)
			}
			ofCPU[cpu] = numbers[sharers]
		}
		return ofCPU[cpu]
	}
	result := make([]int, len(cpus))
	for i, list := range cpus {
		if len(list) > 0 && !slices.ContainsFunc(list, func(cpu int) bool { return cacheOf(cpu) != cacheOf(list[0]) }) {
			result[i] = cacheOf(list[0])
		}
	}
	return result
}
