package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const (
	// maxConnecting keeps a large job's ssh handshakes from starving each other.
	maxConnecting = 64
	// exitDelay is how long an agent, or its ssh, may take to exit once cut off.
	exitDelay = 300 * time.Millisecond
	// maxComplaint bounds what is kept of their standard error.
	maxComplaint = 4 << 10
)

// A host is the launcher's view of one agent.
type host struct {
	hostfile.Host
	index int
	part  wire.Job

	// For a remote host only.
	rsh            []string
	shmrun         string
	connectTimeout time.Duration

	// Set before the event that says the host is ready.
	link   *wire.Link
	ctx    context.Context
	cutOff context.CancelCauseFunc

	outbox wire.Queue
	ready  bool // the job's loop has seen that event
}

// An event is news of a host: it is ready, then it sends messages, then it has gone.
type event struct {
	host    *host
	message *wire.Message
	gone    bool
	err     error // why it has gone, unless it finished in good order
}

func (h *host) remote() bool { return h.rsh != nil }

// send queues m for the agent and does not wait. It drops m if the agent is not
// ready, since no rank has started then.
func (h *host) send(m wire.Message) {
	if h.ready {
		h.outbox.Do(func() { h.link.Send(m) })
	}
}

// start has the agent start its ranks.
func (h *host) start() {
	h.send(wire.Message{Kind: wire.Start, Job: &h.part})
	if h.remote() {
		go func() { h.cutOff(h.link.KeepAlive(h.ctx, h.part.LinkTimeout)) }()
	}
}

// run starts the agent and passes on its messages until it has gone or ctx ends.
// It holds a token in connecting until the agent has answered.
func (h *host) run(ctx context.Context, connecting chan struct{}, events chan<- event) error {
	h.ctx, h.cutOff = context.WithCancelCause(ctx)
	defer h.cutOff(nil)
	connecting <- struct{}{}
	cmd, err := h.startAgent()
	if err != nil {
		<-connecting
		return fmt.Errorf("cannot start on host %s: %w", h.Name, err)
	}
	err = h.awaitGreeting()
	<-connecting
	what := "cannot start on host"
	if err == nil {
		events <- event{host: h}
		what = "lost host"
		err = h.receive(events)
	}

	err = cmp.Or(context.Cause(h.ctx), err)
	h.cutOff(nil)
	_ = cmd.Wait() // ProcessState says how it ended
	if err == nil {
		return nil
	}
	killSession(cmd.Process.Pid)
	return fmt.Errorf("%s %s: %s", what, h.Name, h.explain(cmd, err))
}

// startAgent gives the agent, or its ssh, a new session: the terminal's signals
// then reach only the launcher, and ssh fails rather than ask for a password.
func (h *host) startAgent() (*exec.Cmd, error) {
	cmd := exec.CommandContext(h.ctx, "/proc/self/exe", wire.AgentFlag)
	cmd.Args[0] = "shmrun"
	if h.remote() {
		target := strings.TrimPrefix(h.User+"@"+h.Name, "@")
		cmd = exec.CommandContext(h.ctx, h.rsh[0], slices.Concat(h.rsh[1:], []string{target, shellWord(h.shmrun), wire.AgentFlag})...)
	} else if h.part.Ranks[0].Number == 0 {
		cmd.ExtraFiles = []*os.File{os.Stdin} // at wire.StdinFD
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr = new(complaint)
	toAgent, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	fromAgent, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Cancel = func() error { return errors.Join(toAgent.Close(), fromAgent.Close()) }
	cmd.WaitDelay = exitDelay
	h.link = wire.NewLink(fromAgent, toAgent)
	return cmd, cmd.Start()
}

func (h *host) awaitGreeting() error {
	if h.remote() {
		defer time.AfterFunc(h.connectTimeout, func() {
			h.cutOff(fmt.Errorf("no answer through %s in %v", h.rsh[0], h.connectTimeout))
		}).Stop()
	}
	return h.link.AwaitGreeting()
}

func (h *host) receive(events chan<- event) error {
	for {
		m, err := h.link.Receive()
		if err != nil || m.Kind == wire.Done {
			return err
		}
		events <- event{host: h, message: &m}
	}
}

// explain says why the conversation with an agent that has exited ended in err.
func (h *host) explain(cmd *exec.Cmd, err error) string {
	text := err.Error()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		who := "shmrun's agent"
		if h.remote() {
			who = h.rsh[0]
		}
		text = fmt.Sprintf("%s ended (%v)", who, cmd.ProcessState)
	}
	if code := cmd.ProcessState.ExitCode(); h.remote() && (code == wire.CodeCannotRun || code == wire.CodeNotFound) {
		text += fmt.Sprintf("\n%s must exist there too: install it, or name its path with -remote-shmrun", h.shmrun)
	}
	return strings.TrimSpace(text + "\n" + string(*cmd.Stderr.(*complaint)))
}

// killSession kills the processes left in an agent's session. The agent does that
// itself unless it was killed.
func killSession(session int) {
	for again := true; again; {
		again = false
		for _, p := range sys.Processes() {
			if p.Session == session && p.State != 'Z' && syscall.Kill(p.ID, syscall.SIGKILL) == nil {
				again = again || p.State != 'D' // it may have forked meanwhile
			}
		}
	}
}

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

// shellWord quotes text for the remote shell. It leaves an ordinary path bare,
// which also suits an -rsh command that runs its arguments without a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// A complaint keeps the end of what is written to it.
type complaint []byte

func (c *complaint) Write(data []byte) (int, error) {
	*c = append(*c, data...)
	*c = (*c)[max(0, len(*c)-maxComplaint):]
	return len(data), nil
}
