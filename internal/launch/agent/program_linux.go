package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// findProgram looks as a shell would, then in the current directory as mpirun
// does, then in launchDir.
func findProgram(name, launchDir string) (string, error) {
	candidates := []string{name}
	if !filepath.IsAbs(name) {
		candidates = append(candidates, "./"+name, filepath.Join(launchDir, name))
	}
	var cause error = errNoProgram
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil || errors.Is(err, exec.ErrDot) {
			return path, nil
		}
		if cause == errNoProgram && !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist) {
			cause = errors.Unwrap(err)
		}
	}
	return "", &programError{name, cause}
}

// maxFirstLine is as much of a script as Linux reads to find its interpreter.
const maxFirstLine = 256

// firstLine is empty if the file cannot be read.
func firstLine(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxFirstLine))
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}

// interpreter returns the words after a script's "#!", cut as Linux cuts them.
func interpreter(line string) []string {
	command, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return nil
	}
	return strings.FieldsFunc(command, func(r rune) bool { return r == ' ' || r == '\t' })
}

// shells take a carriage return for part of an option, where perl would drop it.
var shells = []string{"sh", "bash", "dash", "ksh", "zsh"}

// checkLineEnds refuses a script whose interpreter's name, or whose shell's options,
// end in a carriage return. Trying it would not do, since env or the shell starts,
// and then fails obscurely.
func checkLineEnds(path string) error {
	words := interpreter(firstLine(path))
	if len(words) > 1 && filepath.Base(words[0]) == "env" {
		words = words[1:]
	}
	if len(words) > 1 && slices.Contains(shells, filepath.Base(words[0])) {
		words = words[len(words)-1:]
	}
	if len(words) == 1 && strings.HasSuffix(words[0], "\r") {
		return errors.New("the script has Windows line ends (CRLF): save it with LF, or run dos2unix on it")
	}
	return nil
}

// explainExec says what the kernel meant by refusing to run a file that exists.
func explainExec(path string, err error) error {
	line := firstLine(path)
	words := interpreter(line)
	switch {
	case err == syscall.ENOENT && len(words) > 0:
		return fmt.Errorf("its interpreter %q does not exist", words[0])
	case err == syscall.ENOENT && line != "":
		return errors.New("its dynamic loader does not exist: it was linked for another system")
	case err == syscall.ENOEXEC && strings.HasPrefix(line, "\ufeff#!"):
		return errors.New("a byte order mark comes before the script's #!: save it without one")
	case err == syscall.ENOEXEC:
		return errors.New("it is neither a program for this machine nor a script that starts with #!, as in #!/bin/sh")
	}
	return err
}

var errNoProgram = errors.New("no such program")

// A programError says why the user's program cannot be run.
type programError struct {
	name  string
	cause error
}

func (e *programError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.name, e.cause) }

// exitCode is the one that a shell would give.
func (e *programError) exitCode() int {
	if e.cause == errNoProgram {
		return wire.CodeNotFound
	}
	return wire.CodeCannotRun
}
