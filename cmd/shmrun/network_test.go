package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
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

func TestShmrunExportsItsChoiceOfEncryption(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		variable string
		flags    []string
		want     string
	}{
		{"", nil, "on"},
		{"off", nil, "off"},
		{"", flags("-encrypt=false"), "off"},
		{"on", flags("-encrypt=false", "-x", "SHMCOMM_ENCRYPT=on"), "off"},
		{"off", flags("-x", "SHMCOMM_ENCRYPT="), "on"},
	} {
		job := jobtest.Command(t, sh(slices.Concat(twoHosts, test.flags), `echo $SHMCOMM_ENCRYPT`)...)
		job.Env = append(job.Env, "SHMCOMM_ENCRYPT="+test.variable)
		wantLines(t, job.Run().Succeeded(t), slices.Repeat([]string{test.want}, 4)...)
	}
}

func init() {
	programs["say-if-encrypted"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			fmt.Println((*collective.Comm)(c).Group().Network().Encrypt)
			return coll.Barrier(ctx, c)
		})
	}
}

// sayIfEncrypted runs a job with no setting in shmrun's environment.
func sayIfEncrypted(t *testing.T, args ...string) jobtest.Result {
	job := jobtest.Command(t, append(args, jobtest.Self(), "say-if-encrypted")...)
	job.Env = append(job.Env, "SHMCOMM_ENCRYPT=")
	return job.Run()
}

func TestRanksEncryptUnlessTheCommandLineSaysNotTo(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                                 "true",
		"-encrypt env -u SHMCOMM_ENCRYPT":  "true",
		"env GODEBUG=fips140=only":         "true",
		"-encrypt=false":                   "false",
		"env GOGC=100 SHMCOMM_ENCRYPT=off": "false",
	} {
		out := sayIfEncrypted(t, slices.Concat(twoHosts, strings.Fields(args))...).Succeeded(t)
		wantLines(t, out, slices.Repeat([]string{want}, 4)...)
	}
}

func TestRanksThatReportAnotherChoiceEndAJobOfSeveralHosts(t *testing.T) {
	t.Parallel()
	const off, on = "would not encrypt", "would encrypt"
	wrapper := func(script string) []string { return append(sh(nil, script+`; exec "$@"`), "sh") }
	for _, test := range []struct {
		args []string
		want string
	}{
		{wrapper(`export SHMCOMM_ENCRYPT=off`), off},
		{wrapper(`[ $r = 3 ] && export SHMCOMM_ENCRYPT=off`), off},
		{flags("-encrypt", "-keep-going", "env", "SHMCOMM_ENCRYPT=off"), off},
		{flags("-encrypt=false", "env", "-u", "SHMCOMM_ENCRYPT"), on},
	} {
		result := sayIfEncrypted(t, slices.Concat(twoHosts, test.args)...)
		result.Ended(t, 1, test.want, "SHMCOMM_ENCRYPT")
		if result.Stdout != "" {
			t.Errorf("%q: ranks got through start-up\n%v", test.args, result)
		}
	}
	out := sayIfEncrypted(t, append(flags("-n", "2"), wrapper(`export SHMCOMM_ENCRYPT=off`)...)...).Succeeded(t)
	wantLines(t, out, "false", "false")
}

func TestTheSecretFileReachesEveryRankOrIsMissed(t *testing.T) {
	setting := "SHMCOMM_SECRET_FILE=" + writeFile(t, "secret", "0123456789abcdef\n")
	everywhere(t, func(t *testing.T, where []string) {
		run := func(script string) jobtest.Result {
			job := jobtest.Command(t, append(sh(append(where, "-n", "4"), script+`; exec "$0" hello`), jobtest.Self())...)
			job.Env = append(job.Env, setting)
			return job.Run()
		}
		run(`[ -s "$SHMCOMM_SECRET_FILE" ] || exit 9`).Succeeded(t)
		run(`[ $r != 3 ] || unset SHMCOMM_SECRET_FILE`).Ended(t, 1, "rank 0 has SHMCOMM_SECRET_FILE and rank 3 has neither")
	})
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
