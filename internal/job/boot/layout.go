package boot

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
)

// A layout says where every rank is. Each host gets a copy, so it is compact: a
// run for each host under the usual placements, and two bytes for each rank.
type layout struct {
	Runs []run // none if the launcher says that the job has one host
	// RootIP is an address of rank 0's machine, for the runs that name none.
	// Each host's leader puts in the one that it knows to work.
	RootIP string

	// Each host's leader adds these.
	RanksPerCPU int
	Caches      []int `json:",omitempty"`
}

// A run is evenly spaced ranks that share a host and an IP address.
type run struct {
	Host        int // its lowest rank
	IP          string
	First, Step int
	Ports       []byte // two for each rank
}

const portSize = 2

func (r *run) rank(i int) int { return r.First + i*r.Step }
func (r *run) size() int      { return len(r.Ports) / portSize }

// newLayout takes each rank's report.
func newLayout(reports map[int]*ready) (*layout, error) {
	placed := new(layout)
	latest := map[int]int{} // by leader, the index of its host's last run
	ranksOn := map[int]int{}
	for rank := range len(reports) {
		report := reports[rank]
		ranksOn[report.Leader]++
		host, extends := rank, false
		if i, seen := latest[report.Leader]; seen {
			r := &placed.Runs[i]
			if r.size() == 1 {
				r.Step = rank - r.First
			}
			host, extends = r.Host, r.IP == report.IP && r.rank(r.size()) == rank
		}
		if !extends {
			latest[report.Leader] = len(placed.Runs)
			placed.Runs = append(placed.Runs, run{Host: host, IP: report.IP, First: rank})
		}
		r := &placed.Runs[latest[report.Leader]]
		r.Ports = binary.LittleEndian.AppendUint16(r.Ports, uint16(report.Port))
	}
	for _, ranks := range ranksOn {
		if err := checkHostRanks(ranks); err != nil {
			return nil, err
		}
	}
	return placed, nil
}

// expand returns each rank's host and, unless the job has one host, its address.
func (placed *layout) expand(size int) (host []int, address []string, err error) {
	host, address = make([]int, size), make([]string, size)
	oneHost := true
	for _, r := range placed.Runs {
		oneHost = oneHost && r.Host == 0
		for i := range r.size() {
			rank := r.rank(i)
			if r.Host < 0 || rank < r.Host || rank >= size {
				return nil, nil, fmt.Errorf("the job's layout does not fit %d ranks", size)
			}
			port := binary.LittleEndian.Uint16(r.Ports[i*portSize:])
			host[rank], address[rank] = r.Host, net.JoinHostPort(cmp.Or(r.IP, placed.RootIP), strconv.Itoa(int(port)))
		}
	}
	if oneHost {
		address = nil
	}
	return host, address, nil
}

// adopt tells the Job where the ranks are.
func (j *Job) adopt(placed *layout) (err error) {
	if j.Host, j.Address, err = placed.expand(j.Size); err != nil {
		return err
	}
	if j.Address == nil && j.Listener != nil {
		j.Listener.Close()
		j.Listener = nil
	}
	return nil
}
