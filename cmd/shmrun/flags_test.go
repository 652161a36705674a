package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestBadCommandLinesAreRefused(t *testing.T) {
	hosts := writeFile(t, "hosts", "a\nb slots=many\n")
	for want, args := range map[string][]string{
		"from 1 to 65536":         {"-n", "0", "true"},
		"at most 1024":            {"-n", "1025", "true"},
		"a rising range":          {"-ports", "7099-7000", "true"},
		"want on or off":          {"-x", "SHMCOMM_ENCRYPT=yes", "true"},
		"no program":              {"-n", "2"},
		"want slot, node or seq":  {"--map-by", "socket", "true"},
		"want none, core, l3":     {"-bind-to=board", "true"},
		"a positive time":         {"-timeout", "-1", "true"},
		"not a host name":         {"-H", "-oSomething", "true"},
		hosts + ":2: slots":       {"-hostfile", hosts, "true"},
		"no such file":            {"-f", hosts + ".absent", "true"},
		"use -iface":              {"--mca", "btl", "self", "true"},
		"use -x VAR=value":        {"-genv", "A", "1", "true"},
		"see shmrun -h":           {"-frobnicate", "true"},
		"quotes closed":           {"-rsh", "ssh '", "true"},
		"last rank is 1":          {"-n", "2", "-cpuprofile", "p", "-profile-ranks", "0-2", "true"},
		"different prefixes":      {"-cpuprofile", "p", "-memprofile", "p", "true"},
		"cannot write the trac":   {"-trace", hosts + "/t.json", "true"},
		"each needs one":          {"true", ":", "-n", "1", "true"},
		"before the first prog":   {"-n", "1", "true", ":", "-n", "1", "-H", "a", "true"},
		"no program to run":       {"-n", "1", "true", ":", "-n", "1"},
		"a job may have at most":  {"-n", "65536", "true", ":", "-n", "1", "true"},
		"number of restarts":      {"-restarts", "-1", "true"},
		"-grace \"soon\"":         {"-grace", "soon", "true"},
		"want one of USR1":        {"-forward", "KILL", "true"},
		"always passed on":        {"-forward", "sigterm", "true"},
		"want none, or a rank":    {"-stdin", "all", "true"},
		"-stdin: the job's last":  {"-n", "2", "-stdin", "2", "true"},
		"-stuck \"0\"":            {"-stuck", "0", "true"},
		"ranks and a command":     {"-wrap", "gdb --args", "true"},
		"-wrap: the job's last":   {"-n", "2", "-wrap", "2=nice", "true"},
		"rank 1 is named twice":   {"-n", "2", "-wrap", "all=nice", "-wrap", "1=env", "true"},
		"only with -bind-to core": {"-cpus-per-rank", "2", "-bind-to", "numa", "true"},
		"cannot go with -ppn":     {"-map-by", "seq", "-ppn", "2", "true"},
		"-output: mkdir":          {"-output", hosts + "/logs", "true"},
		"cannot write the prof":   {"-memprofile", hosts + ".absent/p", "true"},
	} {
		jobtest.Run(t, args...).Ended(t, usageCode, want)
	}
}

func TestParsingStopsAtTheProgram(t *testing.T) {
	o, err := parseFlags(strings.Fields("--np 3 --oversubscribe -allow-run-as-root -timeout 1.5 prog -n 9 --mca"))
	if err != nil || o.Layout.Ranks != 3 || o.Timeout.Seconds() != 1.5 || !slices.Equal(o.Programs[0].Argv, flags("prog", "-n", "9", "--mca")) {
		t.Errorf("got %+v, %v", o, err)
	}
}

func TestFlagsTogether(t *testing.T) {
	o, err := parseFlags(strings.Fields(`-n 2 -np 3 -host a -hosts b:2 -ppn 2 -map-by NODE -bind-to core -bind-to none -x A=1 -wdir d
		-iface lo -rsh rsh -remote-shmrun s -timeout 5m -simulate -dry-run -tag-output -stats -trace t
		-cpuprofile c -memprofile m -profile-ranks all -oversubscribe -allow-run-as-root -- prog : -x B=1`))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(len(o.Hosts.Hosts), o.Layout, o.Bind, o.Env, o.Programs, o.Grace)
	if want := "2 {3 2 1} { 0} [A=1] [{{[prog : -x B=1] [] d} 3}] 30s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDryRun(t *testing.T) {
	hosts := writeFile(t, "hosts", "\ufeffn[1-2] slots=4\r\nme@n3:4")
	for extra, want := range map[string]string{
		"-n 6":              "0 n1\n1 n1\n2 n1\n3 n1\n4 n2\n5 n2\n",
		"-n 6 -map-by node": "0 n1\n1 n2\n2 n3\n3 n1\n4 n2\n5 n3\n",
		"-map-by seq":       "0 n1\n1 n2\n2 n3\n",
		"-H n2:2 -n 2":      "0 n2\n1 n2\n",
		"-H n9 -ppn 1":      "0 n1\n1 n2\n2 n3\n3 n9\n",
		"-ppn 1":            "0 n1\n1 n2\n2 n3\n",
	} {
		args := slices.Concat(flags("-dry-run", "-machinefile", hosts), strings.Fields(extra), flags("false"))
		if got := jobtest.Run(t, args...).Succeeded(t); got != want {
			t.Errorf("%s: got\n%s", extra, got)
		}
	}
	if got := jobtest.Run(t, "-dry-run", "-f", hosts).Succeeded(t); strings.Count(got, "\n") != 12 {
		t.Errorf("with no -n, got\n%s", got)
	}
}

func TestHelpFitsAScreen(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(jobtest.Run(t, "-h").Succeeded(t)), "\n")
	if len(lines) < 10 || len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
		t.Errorf("got %d lines:\n%s", len(lines), strings.Join(lines, "\n"))
	}
}

func TestHelpAllListsTheOtherFlags(t *testing.T) {
	short, all := jobtest.Run(t, "-h").Succeeded(t), jobtest.Run(t, "-help-all").Succeeded(t)
	if !strings.Contains(short, "-help-all") {
		t.Errorf("-h does not say where the other flags are:\n%s", short)
	}
	p, o := newParser(), new(options)
	p.placementFlags(o)
	p.runningFlags(o)
	aliases := flags("host", "hosts", "machinefile", "f")
	p.VisitAll(func(f *flag.Flag) {
		if !strings.Contains(strings.ReplaceAll(all, "=", " "), " -"+f.Name+" ") && !slices.Contains(aliases, f.Name) {
			t.Errorf("-help-all lacks -%s", f.Name)
		}
	})
}

func TestInfoSaysWhySingleCopyIsOff(t *testing.T) {
	job := jobtest.Command(t, "info")
	job.Env = append(job.Env, "SHMCOMM_SINGLE_COPY=off")
	got := job.Run().Succeeded(t)
	for _, want := range []string{"version", "usable", "quota", "kernels", "SHMCOMM_SINGLE_COPY"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
