package pmi

import (
	"fmt"
	"strconv"
	"strings"
)

// What the server offers. The lengths are those of MPICH's own launcher.
const (
	maxStoreName   = 256
	maxKey         = 64
	maxValue       = 1024
	maxKeysPerRank = 4096
)

// A Phase is how far a rank has got in the conversation.
type Phase int

const (
	Silent    Phase = iota // it has not used PMI
	Active                 // between init and finalize
	InBarrier              // it waits for the other ranks
	Finalized
)

// An AbortError is a rank's request to end the job.
type AbortError struct{ Code int }

func (e *AbortError) Error() string { return fmt.Sprintf("aborted the job with code %d", e.Code) }

// A Server answers the ranks of one job. It does no I/O and never waits, so one
// goroutine can serve ranks on any number of hosts.
type Server struct {
	// Programs gives, for each rank, its program's position on the command line.
	// It may stay nil in a job of one program.
	Programs []int

	name     string
	reply    func(rank int, line string)
	values   map[string]string
	phases   []Phase
	waiting  int             // ranks in the barrier
	spawning map[int]message // what ranks have sent of the one request that spans lines
}

// NewServer serves a job whose rank r runs on host number hosts[r]. The name
// must differ between jobs that share a machine. reply gets whole lines, newline included.
func NewServer(name string, hosts []int, reply func(rank int, line string)) *Server {
	s := &Server{
		name:     name,
		reply:    reply,
		values:   map[string]string{},
		phases:   make([]Phase, len(hosts)),
		spawning: map[int]message{},
	}
	// Without this key MPICH compares host names, which is slower but works.
	if mapping := processMapping(hosts); len(mapping) <= maxMapping {
		s.values["PMI_process_mapping"] = mapping
	}
	return s
}

// Phase says how far rank has got.
func (s *Server) Phase(rank int) Phase { return s.phases[rank] }

// Waiting counts the ranks in the barrier.
func (s *Server) Waiting() int { return s.waiting }

// Handle acts on one line from rank. After an error the job cannot go on: the
// rank broke the protocol, or asked for that with an [*AbortError].
func (s *Server) Handle(rank int, line string) error {
	if s.spawning[rank] != nil || strings.HasPrefix(line, "mcmd=spawn") {
		s.refuseSpawn(rank, line)
		return nil
	}
	m, err := parse(line)
	if err != nil {
		return err
	}
	if m["cmd"] == "abort" {
		code, _ := strconv.Atoi(m["exitcode"]) // an abort with no code is still an abort
		return &AbortError{Code: code}
	}
	if s.phases[rank] == InBarrier {
		return fmt.Errorf("the command %.60q came during a barrier", m["cmd"])
	}
	return s.answer(rank, m)
}

// refuseSpawn takes one line of a spawn. That has a block of lines for each
// command, and gets one reply, after the last block.
func (s *Server) refuseSpawn(rank int, line string) {
	block := s.spawning[rank]
	switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
	case block == nil:
		s.spawning[rank] = message{}
	case key == "totspawns" || key == "spawnssofar":
		block[key] = value
	case key == "endcmd":
		delete(s.spawning, rank)
		if block["spawnssofar"] == block["totspawns"] {
			s.send(rank, "spawn_result rc=-1 msg=not_supported")
		}
	}
}

func (s *Server) answer(rank int, m message) error {
	switch cmd := m["cmd"]; cmd {
	case "init":
		rc := -1
		if m["pmi_version"] == "1" {
			rc = 0
			s.phases[rank] = Active
		}
		s.send(rank, "response_to_init pmi_version=1 pmi_subversion=1 rc=%d", rc)
	case "get_maxes":
		s.send(rank, "maxes kvsname_max=%d keylen_max=%d vallen_max=%d", maxStoreName, maxKey, maxValue)
	case "get_appnum":
		program := 0
		if s.Programs != nil {
			program = s.Programs[rank]
		}
		s.send(rank, "appnum appnum=%d", program)
	case "get_universe_size":
		s.send(rank, "universe_size size=%d", len(s.phases))
	case "get_my_kvsname":
		s.send(rank, "my_kvsname kvsname=%s", s.name)
	case "put":
		s.put(rank, m["key"], m["value"])
	case "get":
		if value, ok := s.values[m["key"]]; ok {
			s.send(rank, "get_result rc=0 msg=success value=%s", value)
		} else {
			s.send(rank, "get_result rc=-1 msg=key_not_found value=unknown")
		}
	case "barrier_in":
		s.enterBarrier(rank)
	case "finalize":
		s.phases[rank] = Finalized
		s.send(rank, "finalize_ack")
	case "publish_name", "unpublish_name", "lookup_name":
		s.send(rank, "%s_result rc=1 msg=not_supported", strings.TrimSuffix(cmd, "_name"))
	default:
		return fmt.Errorf("unknown command %.60q", cmd)
	}
	return nil
}

func (s *Server) put(rank int, key, value string) {
	switch {
	case key == "" || len(key) > maxKey || len(value) > maxValue:
		s.send(rank, "put_result rc=-1 msg=bad_length")
	case len(s.values) > maxKeysPerRank*len(s.phases):
		s.send(rank, "put_result rc=-1 msg=too_many_keys")
	default:
		s.values[key] = value
		s.send(rank, "put_result rc=0 msg=success")
	}
}

func (s *Server) enterBarrier(rank int) {
	s.phases[rank] = InBarrier
	s.waiting++
	if s.waiting < len(s.phases) {
		return
	}
	s.waiting = 0
	for r := range s.phases {
		s.phases[r] = Active
		s.send(r, "barrier_out")
	}
}

func (s *Server) send(rank int, format string, args ...any) {
	s.reply(rank, "cmd="+fmt.Sprintf(format, args...)+"\n")
}
