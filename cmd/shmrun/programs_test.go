package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestSeveralProgramsShareAWorld(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		script := speak + `pmi get_appnum; echo $r $0 all=$ALL a=$A b=$B ${reply##* } $(pwd -P); exec "$1" hello`
		args := slices.Concat(where, flags("-iface", "lo", "-x", "ALL=1", "-wdir", "/dev"),
			sh(flags("-n", "1", "-x", "A=1"), script), flags("a", jobtest.Self(), ":"),
			sh(flags("--np=2", "-x", "B=1", "-wdir", "/"), script), flags("b", jobtest.Self()))
		wantLines(t, jobtest.Run(t, args...).Succeeded(t), "0 of 3", "1 of 3", "2 of 3",
			"0 a all=1 a=1 b= appnum=0 /dev", "1 b all=1 a= b=1 appnum=1 /", "2 b all=1 a= b=1 appnum=1 /")
	})
}

func TestAnyOtherColonIsTheProgramsOwn(t *testing.T) {
	wantLines(t, jobtest.Run(t, "-n", "1", "echo", "a", ":", "b", ":", "-name", ":").Succeeded(t), "a : b : -name :")
}

func TestAMissingProgramKeepsItsHostFromStartingAny(t *testing.T) {
	result := jobtest.Run(t, "-n", "1", "echo", "ran", ":", "-n", "1", "no-such-program")
	if result.Ended(t, 127, "no-such-program"); result.Stdout != "" {
		t.Error(result)
	}
}

func TestWrappedRanksStartUnderTheirCommand(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		args := append(where, "-n", "4", "-wrap", `1,3=env 'NOTE=a $b'`, "-wrap", "2=echo")
		program := writeFile(t, "prog", "#!/bin/sh\necho $SHMCOMM_RANK $1 $NOTE\n")
		job := jobtest.Command(t, append(args, "prog", "x")...)
		job.Dir = filepath.Dir(program)
		wantLines(t, job.Run().Succeeded(t), "0 x", "1 x a $b", "./prog x", "3 x a $b")
		jobtest.Run(t, append(where, "-wrap", "0=no-such-debugger", "true")...).Ended(t, 127, "no-such-debugger")
	})
}

func TestAScriptThatCannotRunSaysWhy(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"#!/bin/sh\r\necho\r\n":         "(CRLF)",
		"#!/usr/bin/env sh\r\necho\r\n": "(CRLF)",
		"#!/bin/sh -e\r\necho\r\n":      "(CRLF)",
		"#!/bin/sh \r\necho\r\n":        "(CRLF)",
		"echo\n":                        "starts with #!",
		"\ufeff#!/bin/sh\necho\n":       "byte order mark",
		"#! /no/such/shell -e\n":        `its interpreter "/no/such/shell" does not exist`,
	} {
		jobtest.Run(t, "-n", "1", writeFile(t, "script", text)).Ended(t, 126, want)
	}
}

func TestGoRuntimeSettingsReachEveryRank(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		// The stand-in for ssh would pass GORACE on by itself.
		if where != nil {
			where = append(where, rsh(t, "unset GORACE\n"+login)...)
		}
		job := jobtest.Command(t, sh(append(where, "-n", "1"), `echo $GOGC $GOMEMLIMIT $GODEBUG $GOTRACEBACK $GORACE`)...)
		job.Env = append(job.Env, "GOGC=50", "GOMEMLIMIT=9GiB", "GODEBUG=madvdontneed=1", "GOTRACEBACK=all", "GORACE=halt_on_error=1")
		wantLines(t, job.Run().Succeeded(t), "50 9GiB madvdontneed=1 all halt_on_error=1")
	})
}

func TestASlowStartNamesWhoIsAwaited(t *testing.T) {
	jobtest.SkipUnlessThorough(t) // it takes ten seconds
	t.Parallel()
	lateRank := jobtest.Command(t, "-n", "2", jobtest.Self(), "hello", ":", "-n", "1", "sleep", "1000").Start()
	lateHost := jobtest.Command(t, append(rsh(t, "sleep 1000"), "-H", "localhost,far-a", "true")...).Start()
	for job, want := range map[*jobtest.Job]string{lateRank: "for rank 2 to call comm.Main", lateHost: "for an answer from far-a\n"} {
		job.Await(want, 1)
		job.Signal(os.Interrupt)
		job.Wait().Ended(t, 130)
	}
}
