package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const (
	// exitDelay is how long an agent, or its ssh, may take to exit once cut off.
	exitDelay = 300 * time.Millisecond
	// maxComplaint bounds what is kept of their standard error.
	maxComplaint = 4 << 10
	// The pause between tries is random, so that hosts do not all come back at once.
	// Its limit doubles from the first of these to the second.
	firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
)

// An agentProcess is an agent on this machine, or the command that leads to one elsewhere.
type agentProcess struct {
	*exec.Cmd
	hangUp    context.CancelFunc
	complaint complaint // complete once the process has been waited for
}

// connect returns an agent that has greeted on h.link.
func (h *host) connect() (*agentProcess, error) {
	if h.remote() {
		silence := fmt.Errorf("no answer through %s in %v", h.route.name(), h.route.timeout)
		defer time.AfterFunc(h.route.timeout, func() { h.cutOff(silence) }).Stop()
	}
	var earlier error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		p, err := h.startAgent()
		if err != nil {
			return nil, errors.Join(cmp.Or(context.Cause(h.ctx), err), earlier)
		}
		if err = h.link.AwaitGreeting(); err == nil {
			return p, nil
		}
		late := h.ctx.Err() != nil // if that comes about only later, explained lacks it, and the next round gives it
		explained := h.dismiss(p, err)
		if late {
			return nil, errors.Join(explained, earlier)
		}
		if !h.remote() || !h.route.mend(err, string(p.complaint)) {
			return nil, explained
		}
		earlier = fmt.Errorf("an earlier try: %w", explained)
		select {
		case <-time.After(rand.N(pause)):
		case <-h.ctx.Done(): // startAgent then fails
		}
	}
}

// startAgent gives the agent, or its ssh, a new session: the terminal's signals
// then reach only the launcher, and ssh fails rather than ask for a password.
func (h *host) startAgent() (*agentProcess, error) {
	ctx, hangUp := context.WithCancel(h.ctx)
	p := &agentProcess{hangUp: hangUp}
	if h.remote() {
		p.Cmd = exec.CommandContext(ctx, h.route.name(), h.route.argv[1:]...)
		p.Env = h.route.env
	} else {
		p.Cmd = exec.CommandContext(ctx, "/proc/self/exe", wire.AgentFlag)
		p.Args[0] = "shmrun"
	}
	if h.part.Stdin == wire.InheritedStdin {
		p.ExtraFiles = []*os.File{os.Stdin} // at wire.StdinFD
	}
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.Stderr = &p.complaint
	toAgent, err := p.StdinPipe()
	if err != nil {
		return nil, err
	}
	fromAgent, err := p.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.Cancel = func() error { return errors.Join(toAgent.Close(), fromAgent.Close()) }
	p.WaitDelay = exitDelay
	h.link = wire.NewLink(fromAgent, toAgent)
	return p, p.Start()
}

// dismiss ends p, whose conversation ended in err, and says what went wrong, if anything did.
func (h *host) dismiss(p *agentProcess, err error) error {
	err = cmp.Or(context.Cause(h.ctx), err)
	p.hangUp()
	_ = p.Wait() // ProcessState says how it ended
	if err == nil {
		return nil
	}
	killSession(p.Process.Pid)

	text := err.Error()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		who := "shmrun's agent"
		if h.remote() {
			who = h.route.name()
		}
		text = fmt.Sprintf("%s ended (%v)", who, p.ProcessState)
	}
	if code := p.ProcessState.ExitCode(); h.remote() && (code == wire.CodeCannotRun || code == wire.CodeNotFound) {
		text += fmt.Sprintf("\n%s must exist there too: install it, or name its path with -remote-shmrun", h.route.shmrun)
	}
	return errors.New(strings.TrimSpace(text + "\n" + string(p.complaint)))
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

// A complaint keeps the end of what is written to it.
type complaint []byte

func (c *complaint) Write(data []byte) (int, error) {
	*c = append(*c, data...)
	*c = (*c)[max(0, len(*c)-maxComplaint):]
	return len(data), nil
}
