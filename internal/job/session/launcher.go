package session

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// flushEvery bounds what a trace loses when its rank is killed.
const flushEvery = 100 * time.Millisecond

// A launcher is the rank's end of the conversation with shmrun or package spawn.
// Its methods do nothing on nil, which stands for any other launcher.
type launcher struct {
	conn     *control.Conn
	spawned  bool // the launcher is package spawn
	recorder *control.Recorder
	profiles *control.Profiles

	stop     chan struct{}
	stopping sync.Once
	serving  sync.WaitGroup
}

func newLauncher(conn *control.Conn, spawned bool) *launcher {
	if conn == nil {
		return nil
	}
	return &launcher{conn: conn, spawned: spawned, stop: make(chan struct{})}
}

// flag returns a variable through which shmrun passes a flag. In a spawned rank, it is an outer job's.
func (l *launcher) flag(variable string) string {
	if l == nil || l.spawned {
		return ""
	}
	return os.Getenv(variable)
}

// send reports whether the launcher has the message.
func (l *launcher) send(m control.Message) bool { return l != nil && l.conn.Send(m) == nil }

// startRecording starts what shmrun's flags ask for. The recorder may be nil.
func (l *launcher) startRecording() (engine.Recorder, error) {
	if l == nil {
		return nil, nil
	}
	var err error
	if l.profiles, err = control.StartProfiles(l.flag(job.EnvCPUProfile), l.flag(job.EnvMemProfile)); err != nil {
		return nil, err
	}
	if trace, stats := l.flag(job.EnvTrace) != "", l.flag(job.EnvStats) != ""; trace || stats {
		l.recorder = control.NewRecorder(func(m control.Message) { l.send(m) }, trace, stats)
		go l.flushRegularly()
		return l.recorder, nil
	}
	return nil, nil
}

func (l *launcher) flushRegularly() {
	for ticks := time.Tick(flushEvery); ; l.recorder.Flush() {
		select {
		case <-ticks:
		case <-l.stop:
			return
		}
	}
}

// stopRecording sends what is recorded, and writes the profiles.
func (l *launcher) stopRecording() {
	if l == nil {
		return
	}
	l.stopping.Do(func() {
		close(l.stop)
		l.profiles.Write(l.send)
	})
	if l.recorder != nil {
		l.recorder.Flush()
	}
}

// serve answers the launcher until that ends the conversation, and then calls gone.
// It is called on the goroutine that runs the program.
func (l *launcher) serve(world *collective.Group, gone func()) {
	if l == nil {
		return
	}
	rank := stuck.NewRank(world, true)
	l.serving.Go(func() { l.watch(rank) })
	l.serving.Go(func() {
		for {
			switch m, err := l.conn.Receive(); {
			case err != nil:
				gone()
				return
			case m.Kind == control.Query:
				l.send(rank.FullState(stuck.TakeStacks()))
			case m.Kind == control.Flush:
				world.RecordUnfinished()
				l.stopRecording()
				l.send(control.Message{Kind: control.Flushed})
			case m.Kind == control.Stop:
				world.Abort(errors.New(m.Failure.Cause))
			}
		}
	})
}

// watch tells shmrun when the rank has become still, and when it moves again, until it leaves.
func (l *launcher) watch(rank *stuck.Rank) {
	looks := stuck.Looks()
	defer looks.Stop()
	for {
		select {
		case <-looks.C:
		case <-l.stop:
			return
		}
		if rank.Look() {
			l.send(rank.State(control.Stillness))
		}
	}
}
