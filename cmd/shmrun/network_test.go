package main

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var twoHosts = flags("-simulate", "-H", "a:2,b:2")

func TestEncryptAndPortsReachEveryRank(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		const show = `echo $SHMCOMM_ENCRYPT $SHMCOMM_PORTS`
		want := slices.Repeat([]string{"on 7000-7099"}, 4)
		byFlags := jobtest.Command(t, sh(append(where, "-n", "4", "-encrypt", "-ports", "7000-7099"), show)...)
		byFlags.Env = append(byFlags.Env, "SHMCOMM_ENCRYPT=off", "SHMCOMM_PORTS=1")
		wantLines(t, byFlags.Run().Succeeded(t), want...)
		byVariables := jobtest.Command(t, sh(append(where, "-n", "4"), show)...)
		byVariables.Env = append(byVariables.Env, "SHMCOMM_ENCRYPT=on", "SHMCOMM_PORTS=7000-7099")
		wantLines(t, byVariables.Run().Succeeded(t), want...)
	})
}

func TestAJobRunsEncryptedWithinItsPorts(t *testing.T) {
	t.Parallel()
	jobtest.Run(t, slices.Concat(twoHosts, flags("-encrypt", "-ports", "22000-22999", jobtest.Self(), "hello"))...).Succeeded(t)
}

func TestARankThatWillNotEncryptEndsTheJob(t *testing.T) {
	t.Parallel()
	encrypting := slices.Concat(twoHosts, flags("-encrypt"))
	optsOut := sh(encrypting, `[ $r = 3 ] && export SHMCOMM_ENCRYPT=off; exec "$0" hello`)
	jobtest.Run(t, append(optsOut, jobtest.Self())...).Ended(t, 1, "ranks disagree on encryption")
	// Releases that know nothing of encryption say only this.
	tooOld := sh(encrypting, `echo '{"kind":"joining"}' >&$SHMCOMM_CONTROL_FD; exec sleep 60`)
	jobtest.Run(t, tooOld...).Ended(t, 1, "cannot encrypt")
}

func TestAJobWithNoFreePortNamesTheRange(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	ports := fmt.Sprintf("%d-%[1]d", taken.Addr().(*net.TCPAddr).Port)
	jobtest.Run(t, slices.Concat(twoHosts, flags("-ports", ports, jobtest.Self(), "hello"))...).Ended(t, 1, "no port is free in "+ports)
}
