// Package wire is the conversation between the launcher and the agent that
// runs the ranks of one host. It travels over the agent's standard input and
// output, so it is the same through a pipe and through ssh.
//
// The agent sends a greeting; the launcher sends Start; both relay whatever the
// ranks do; the launcher sends Finish; the agent answers Done and exits. If the
// stream ends any sooner, the agent kills its ranks.
package wire

import (
	"time"

	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// AgentFlag, as shmrun's only argument, makes it an agent.
const AgentFlag = "-agent"

// StdinFD is where an agent on the launcher's machine finds the job's input.
const StdinFD = 3

// Window is how many Output or Input messages may be waiting for an Ack. It lets
// both sides read the link at all times, so that a stalled reader of the job's
// output holds up neither a signal nor the news of a death.
const Window = 32

// ChunkBytes is the usual size limit of Message.Data.
const ChunkBytes = 32 << 10

// Kind says what a Message means, and which of its fields are set.
type Kind int

const (
	ping    Kind = iota // either way: the link is alive
	Ack                 // either way: one Output or Input has been passed on
	PMI                 // either way: Rank, and a line in Data
	Control             // either way: Rank, Control

	Start   // to the agent: Job
	Input   // to the agent: Data for Rank; none at end-of-file
	Signal  // to the agent: Number, for every rank's process group, to pause, resume or end it
	Forward // to the agent: Number, for the same, as the user's own signal
	Finish  // to the agent: kill what remains after Linger, and send the last output

	Output      // from the agent: Rank, Stderr, Data; no Data at end-of-file
	Exited      // from the agent: Rank, Number (the exit code), Text (a fatal signal's name)
	CannotStart // from the agent: Text, Number (an exit code); no more ranks will start
	Signalled   // from the agent: Number, a signal that asks it to end
	Done        // from the agent: nothing is left on this host; Number, the bytes of Input that its rank has read
)

// Message is one step of the conversation.
type Message struct {
	Kind    Kind
	Rank    int
	Stderr  bool
	Data    []byte
	Number  int
	Text    string
	Linger  time.Duration
	Control *control.Message
	Job     *Job
}

// Job is one host's part of a job.
type Job struct {
	Programs  []Program
	Env       []string // "NAME=value", on top of the agent's own variables
	LaunchDir string
	Attempt   int // from 0

	Size  int    // ranks in the whole job
	Label string // differs from every other host's
	Ranks []Rank
	// MachineRanks counts the ranks that share this machine's CPUs. It is more
	// than len(Ranks) when hosts are simulated.
	MachineRanks int
	Bind         Binding
	Stdin        StdinSource
	StdinRank    int

	// LinkTimeout is how long the link may stay silent. It is 0 on the launcher's
	// machine, where a link cannot fail silently.
	LinkTimeout time.Duration
}

// Program is what some of a job's ranks run.
type Program struct {
	Argv []string
	Env  []string // on top of the Job's
	// Dir is the ranks' directory, which must exist. If it is empty they start in
	// LaunchDir, or where the agent started if this host has no such directory.
	Dir string
}

// Binding says which CPUs a rank is tied to. The zero value leaves it free.
type Binding struct {
	To   sys.Domain
	CPUs int // for each rank, if To is sys.Core
}

// StdinSource is where an agent finds the input of Job.StdinRank.
type StdinSource int

const (
	NoStdin        StdinSource = iota // there is none, or that rank is elsewhere
	InheritedStdin                    // at StdinFD
	RelayedStdin                      // in Input messages
)

// Rank is one process to start.
type Rank struct {
	Number  int
	Seat    int      // its index among the MachineRanks, which picks its CPUs
	Program int      // its index among the Programs
	Wrapper []string // the command to put before the program, if any
	Env     []string // for this rank alone
}

// The exit codes that a shell gives for a program that it cannot start.
const (
	CodeCannotRun = 126
	CodeNotFound  = 127
)
