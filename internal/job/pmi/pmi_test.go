package pmi

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
)

// serve connects one pipe for each rank to a server, and returns the ranks' ends.
func serve(t *testing.T, hosts []int) []net.Conn {
	near, far := make([]net.Conn, len(hosts)), make([]net.Conn, len(hosts))
	for r := range hosts {
		near[r], far[r] = net.Pipe()
		t.Cleanup(func() { far[r].Close() })
	}
	var serving sync.Mutex
	server := NewServer("job", hosts, func(rank int, line string) { io.WriteString(near[rank], line) })
	for r := range hosts {
		go func() {
			for lines := NewScanner(near[r]); lines.Scan(); {
				serving.Lock()
				if server.Handle(r, lines.Text()) != nil {
					near[r].Close()
				}
				serving.Unlock()
			}
		}()
	}
	return far
}

func TestRanksExchangeValues(t *testing.T) {
	var ranks sync.WaitGroup
	for r, conn := range serve(t, []int{0, 0, 1}) {
		ranks.Go(func() {
			c, err := NewClient(conn)
			if err != nil {
				t.Error(err)
				return
			}
			if err := errors.Join(c.Put(fmt.Sprint("k", r), fmt.Sprint("v=", r)), c.Barrier()); err != nil {
				t.Error(err)
			}
			next := (r + 1) % 3
			if got, err := c.Get(fmt.Sprint("k", next)); err != nil || got != fmt.Sprint("v=", next) {
				t.Errorf("rank %d got %q, %v", r, got, err)
			}
			if _, err := c.Get("absent"); err == nil || !strings.Contains(err.Error(), "absent") {
				t.Errorf("a missing key gave %v", err)
			}
			if err := errors.Join(c.Barrier(), c.Finalize()); err != nil {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
}

func TestPutRefusesWhatALauncherWouldCut(t *testing.T) {
	c, err := NewClient(serve(t, []int{0})[0])
	if err != nil {
		t.Fatal(err)
	}
	for _, bad := range [][2]string{
		{"k", "two words"}, {"k", "line\nbreak"}, {"k", ""}, {"", "v"}, {"a=b", "v"},
		{strings.Repeat("k", 64), "v"}, {"k", strings.Repeat("v", 1000)},
	} {
		if c.Put(bad[0], bad[1]) == nil {
			t.Errorf("Put(%.20q, %.20q) succeeded", bad[0], bad[1])
		}
	}
	if err := c.Put("k", strings.Repeat("v", 600)); err != nil {
		t.Error(err)
	}
}

// script is a launcher whose replies are fixed.
type script struct{ io.Reader }

func (script) Write(p []byte) (int, error) { return len(p), nil }
func (script) Close() error                { return nil }

const greeting = "cmd=response_to_init rc=0\ncmd=maxes keylen_max=64 vallen_max=1024\ncmd=my_kvsname kvsname=1.0\n"

func TestClientReadsOtherLaunchersReplies(t *testing.T) {
	for reply, want := range map[string]string{
		"cmd=get_result value=x\n":                   "x",
		"cmd=get_result  rc=0 value=x found=TRUE \n": "x",
		"cmd=get_result rc=-1 msg=no such key\n":     "",
		"cmd=barrier_out\n":                          "",
		"":                                           "",
	} {
		c, err := NewClient(script{strings.NewReader(greeting + reply)})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := c.Get("k"); got != want || (err == nil) != (want != "") {
			t.Errorf("reply %q gave %q, %v", reply, got, err)
		}
	}
}

func TestAbortCarriesItsCode(t *testing.T) {
	err := NewServer("job", []int{0}, nil).Handle(0, "cmd=abort exitcode=7")
	if abort, ok := errors.AsType[*AbortError](err); !ok || abort.Code != 7 {
		t.Errorf("got %v", err)
	}
}

func TestProcessMapping(t *testing.T) {
	for want, hosts := range map[string][]int{
		"(vector,(0,1,3))":         {0, 0, 0},
		"(vector,(0,2,2),(2,1,1))": {0, 0, 1, 1, 2},
		"(vector,(0,2,1),(0,2,1))": {0, 1, 0, 1},
		"(vector,(0,3,1))":         slices.Repeat([]int{0, 1, 2}, 500),
	} {
		if got := processMapping(hosts); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestProcessMappingFitsMPICH(t *testing.T) {
	var irregular []int
	for run := range 100 {
		irregular = append(irregular, slices.Repeat([]int{run % 2}, run/2+1+run%2)...)
	}
	for want, hosts := range map[string][]int{
		"value=(vector,(0,2,1))\n": slices.Repeat([]int{0, 1}, 96),
		"key_not_found":            irregular,
	} {
		var reply string
		err := NewServer("job", hosts, func(_ int, line string) { reply = line }).Handle(0, "cmd=get key=PMI_process_mapping")
		if err != nil || !strings.Contains(reply, want) {
			t.Errorf("got %q, %v; want %q", reply, err, want)
		}
	}
}

func TestASpawnOfTwoCommandsGetsOneReply(t *testing.T) {
	var replies []string
	server := NewServer("job", []int{0}, func(_ int, line string) { replies = append(replies, line) })
	const block = "mcmd=spawn nprocs=1 execname=a totspawns=2 spawnssofar=%d argcnt=0 endcmd "
	for _, line := range strings.Fields(fmt.Sprintf(block+block+"cmd=get_appnum", 1, 2)) {
		if err := server.Handle(0, line); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(replies, []string{"cmd=spawn_result rc=-1 msg=not_supported\n", "cmd=appnum appnum=0\n"}) {
		t.Errorf("got %q", replies)
	}
}

// FuzzWire feeds the same bytes to both ends.
func FuzzWire(f *testing.F) {
	f.Add("cmd=init pmi_version=1\ncmd=put key=a value=b\ncmd=barrier_in\ncmd=get key=a\ncmd=finalize\n")
	f.Add("mcmd=spawn\nnprocs=1\nendcmd\ncmd=abort exitcode=x\n")
	f.Add(greeting + "cmd=get_result value==\n")
	f.Fuzz(func(t *testing.T, input string) {
		server := NewServer("job", []int{0}, func(_ int, line string) {
			if _, err := parse(line); err != nil || strings.Index(line, "\n") != len(line)-1 {
				t.Errorf("the server replied %q", line)
			}
		})
		for lines := NewScanner(strings.NewReader(input)); lines.Scan() && server.Handle(0, lines.Text()) == nil; {
		}
		if c, err := NewClient(script{strings.NewReader(input)}); err == nil {
			if value, _ := c.Get("k"); strings.ContainsFunc(value, isSeparator) {
				t.Errorf("Get returned %q", value)
			}
		}
	})
}
