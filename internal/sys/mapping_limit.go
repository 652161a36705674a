package sys

import (
	"bufio"
	"fmt"
	"os"
	"sync"
	"syscall"
)

const (
	// A share of vm.max_map_count is left to the Go runtime, which dies if it is refused a mapping.
	spareMappingsShare = 8
	// Counting the mappings can take milliseconds, so each count approves a share of the limit.
	mappingCreditShare = 64
)

var mappingCredit struct {
	sync.Mutex
	left int
}

// CheckMappings approves one more memory mapping, unless the process is near the kernel's
// limit on their number. Where they cannot be counted, it approves.
func CheckMappings() error {
	mappingCredit.Lock()
	defer mappingCredit.Unlock()
	if mappingCredit.left == 0 {
		most := int(readNumber(os.DirFS("/"), "/proc/sys/vm/max_map_count"))
		if most == 0 {
			return nil
		}
		used, credit := countMappings(), max(most/mappingCreditShare, 1)
		if used+credit > most-most/spareMappingsShare {
			return fmt.Errorf("this process has %d memory mappings, and vm.max_map_count is %d, of which the rest are kept for the Go runtime: %w", used, most, syscall.ENOMEM)
		}
		mappingCredit.left = credit
	}
	mappingCredit.left--
	return nil
}

func countMappings() (count int) {
	maps, err := os.Open("/proc/self/maps")
	if err != nil {
		return 0
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		count++
	}
	return count
}
