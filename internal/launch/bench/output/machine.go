package output

import (
	"fmt"
	"os"
	"regexp"
	"runtime"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Machine describes where the benchmark was started.
type Machine struct {
	CPU  string `json:"cpu"`
	CPUs int    `json:"cpus"`
	OS   string `json:"os"`
	Arch string `json:"arch"`
	Go   string `json:"go"`
}

// ThisMachine describes the local host.
func ThisMachine() Machine {
	m := Machine{CPU: runtime.GOARCH, CPUs: sys.UsableCPUs(), OS: runtime.GOOS, Arch: runtime.GOARCH, Go: runtime.Version()}
	info, _ := os.ReadFile("/proc/cpuinfo") // not every system names its processor
	if model := regexp.MustCompile(`(?m)^model name\s*: (.+)`).FindSubmatch(info); model != nil {
		m.CPU = string(model[1])
	}
	return m
}

func (m Machine) String() string {
	return fmt.Sprintf("%s, %d CPUs, %s/%s, %s", m.CPU, m.CPUs, m.OS, m.Arch, m.Go)
}
