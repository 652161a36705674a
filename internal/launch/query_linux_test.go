package launch

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/launch/output"
	"github.com/shmcomm/shmcomm/internal/launch/report"
)

func TestOnlyADeadlockThatHasNotMovedEndsTheJob(t *testing.T) {
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer discard.Close()
	waitingFor := func(peer int) *control.Message {
		return &control.Message{Still: true, Waits: []control.Wait{{Peer: peer}}}
	}
	cycle := map[int]*control.Message{0: waitingFor(1), 1: waitingFor(0), 2: {}}
	for name, c := range map[string]struct {
		meanwhile func(*launcher)
		ends      bool
	}{
		"nothing":                  {func(*launcher) {}, true},
		"a bystander has gone":     {func(j *launcher) { j.stillness.note(2, nil) }, true},
		"a rank says it has moved": {func(j *launcher) { j.stillness.note(1, &control.Message{}) }, false},
		"answers show a move":      {func(j *launcher) { j.judgeStillness(map[int]*control.Message{0: cycle[0]}, "") }, false},
	} {
		j := &launcher{series: &series{config: &Config{Stuck: time.Hour}}, ledger: report.NewLedger(make([]string, 3)), running: 3}
		j.printer = output.New(discard, discard, false, nil)
		j.judgeStillness(cycle, "")
		c.meanwhile(j)
		j.judgeStillness(cycle, "")
		if ended := j.verdict.Code == 1 && strings.Contains(j.verdict.Text, "stuck"); ended != c.ends || j.broke != c.ends {
			t.Errorf("%s: the verdict is %+v", name, j.verdict)
		}
		if j.judgeStillness(cycle, ""); !j.broke {
			t.Errorf("%s: the next deadlock did not end the job", name)
		}
		<-j.printer.Close("", false)
	}
}
